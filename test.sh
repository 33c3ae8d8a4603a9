#!/bin/sh
# Tests both modules under the race detector. Arguments go to go test: ./test.sh -count=10 -run Forward
cd "$(dirname "$0")" || exit
status=0
for module in . examples; do
	go test -C "$module" -race ./... "$@" || status=1
done
exit $status
