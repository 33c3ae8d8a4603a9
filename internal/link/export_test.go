package link

// ProvokeDisconnect breaks a promise to sshd, which answers with a disconnect message.
func (l *Link) ProvokeDisconnect() {
	l.mu.Lock()
	c := l.main
	l.mu.Unlock()
	go func() {
		_, _, _ = c.conn.SendRequest("no-more-sessions@openssh.com", false, nil)
		_, _, _ = c.conn.OpenChannel("session", nil)
	}()
}
