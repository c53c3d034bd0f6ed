package http1

import (
	"slices"
	"time"
)

// take returns the connection to the origin that was used last, or nil.
func (c *Client) take(to origin) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, l := range slices.Backward(c.idle) {
		if l.origin == to {
			c.idle = slices.Delete(c.idle, i, i+1)
			return l
		}
	}
	return nil
}

func (c *Client) keep(l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l.idleSince = time.Now()
	if c.idle = append(c.idle, l); len(c.idle) > c.MaxIdle {
		c.drop(1)
	}
	if !c.sweeping {
		c.sweeping = true
		time.AfterFunc(c.IdleTimeout, c.sweep)
	}
}

func (c *Client) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.idle) > 0 && time.Since(c.idle[0].idleSince) >= c.IdleTimeout {
		c.drop(1)
	}
	if c.sweeping = len(c.idle) > 0; c.sweeping {
		time.AfterFunc(c.IdleTimeout-time.Since(c.idle[0].idleSince), c.sweep)
	}
}

// CloseIdleConnections closes those that no request is using.
func (c *Client) CloseIdleConnections() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(len(c.idle))
}

// drop closes the oldest connections. It runs under mu.
func (c *Client) drop(count int) {
	for _, l := range c.idle[:count] {
		go l.Close() // TLS says goodbye, which may wait
	}
	c.idle = slices.Delete(c.idle, 0, count)
}
