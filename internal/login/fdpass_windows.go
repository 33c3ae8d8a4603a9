package login

import (
	"context"
	"errors"
	"net"
)

func receiveSocket(context.Context, string) (net.Conn, error) {
	return nil, errors.New("ProxyUseFdpass needs a Unix system")
}
