package web

// HTTP is the dialect of endpoints of kind "http".
type HTTP struct{}

// Read implements [Dialect].
func (HTTP) Read(call *Call) Reading {
	read := call.Endpoint.HTTP.Read(call.Request, call.Body)
	return Reading{Action: read.Action, Protocol: read.Protocol}
}
