// Package tofutest runs the example providers under real OpenTofu, offline.
package tofutest
