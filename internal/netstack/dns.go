package netstack

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	dnsPort = 53

	// answerSeconds is short, since a restart forgets what a wildcard has matched.
	answerSeconds = 5

	maxQuery     = 4096
	queryTimeout = 10 * time.Second
)

// answer returns the reply to a DNS query, or nil if it deserves none.
func (s *Stack) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	asked, err := parser.Start(query)
	if err != nil || asked.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: asked.ID, OpCode: asked.OpCode, Response: true, Authoritative: true,
		RecursionDesired: asked.RecursionDesired, RecursionAvailable: true,
	}}
	switch question, err := parser.Question(); {
	case err != nil:
		reply.RCode = dnsmessage.RCodeFormatError
	case asked.OpCode != 0 || question.Class != dnsmessage.ClassINET:
		reply.RCode = dnsmessage.RCodeNotImplemented
	default:
		reply.Questions = []dnsmessage.Question{question}
		reply.Answers, reply.RCode = s.lookUp(question)
	}
	packed, _ := reply.Pack() // nil, for a name that cannot be written back
	return packed
}

func (s *Stack) lookUp(question dnsmessage.Question) ([]dnsmessage.Resource, dnsmessage.RCode) {
	address, ok := s.options.Resolve(strings.ToLower(strings.TrimSuffix(question.Name.String(), ".")))
	answer := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: answerSeconds}}
	switch {
	case !ok:
		return nil, dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		answer.Body = &dnsmessage.AResource{A: address.As4()}
	case question.Type == dnsmessage.TypeAAAA:
		answer.Body = &dnsmessage.AAAAResource{AAAA: To6(address).As16()}
	default:
		return nil, dnsmessage.RCodeSuccess
	}
	return []dnsmessage.Resource{answer}, dnsmessage.RCodeSuccess
}

// answerStream is DNS over TCP.
func (s *Stack) answerStream(conn net.Conn) {
	defer conn.Close()
	for conn.SetDeadline(time.Now().Add(queryTimeout)) == nil {
		var size uint16
		if binary.Read(conn, binary.BigEndian, &size) != nil || size > maxQuery {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(conn, query); err != nil {
			return
		}
		reply := s.answer(query)
		if reply == nil {
			return
		}
		if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, length16(len(reply))), reply...)); err != nil {
			return
		}
	}
}
