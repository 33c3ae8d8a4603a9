//go:build !windows

package account

func loginName(account string) string { return account }
