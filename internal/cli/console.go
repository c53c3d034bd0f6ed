package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/skip2/go-qrcode"

	"github.com/wirelatch/wirelatch/console/site"
)

// ConsoleLink presents a new login link, if out is a terminal. Anything else may
// be a log, whose readers must not become owners.
func ConsoleLink(out io.Writer, newLink func() string, program string) string {
	if !IsTerminal(out) {
		return fmt.Sprintf("`%s console link` prints a link to the console.\n", program)
	}
	return fmt.Sprintf("The console, by a link that works once, for %.0f minutes (`%s console link` prints another):\n  %s\n", site.LinkLife.Minutes(), program, newLink())
}

// Invitation presents the link at which a person enrols a passkey, as text and as a QR code.
func Invitation(person, link string) (string, error) {
	picture, err := qrCode(link)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	text.WriteString(picture)
	fmt.Fprintf(&text, "Scan this with %s's phone, or open the link. It works once, for %.0f minutes.\n  %s\n", person, site.LinkLife.Minutes(), link)
	if strings.HasPrefix(link, "http:") {
		text.WriteString("Only this machine can open it. For a phone, give the gateway block an https console_url.\n")
	}
	return text.String(), nil
}

func qrCode(content string) (string, error) {
	code, err := qrcode.New(content, qrcode.Low)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for line := range strings.Lines(code.ToSmallString(false)) {
		// White on black, whatever the terminal's own colours: not every camera reads a negative.
		text.WriteString("\x1b[97;40m" + strings.TrimSuffix(line, "\n") + "\x1b[0m\n")
	}
	return text.String(), nil
}
