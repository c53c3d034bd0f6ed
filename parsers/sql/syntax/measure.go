package syntax

// A measure bounds, before parsing, what the parser's recursion and output can cost.
type measure struct {
	depth  int // no path through the tree is made of more tokens than this
	tokens int // counting each time that the tree repeats them
	bytes  int // likewise
}

// A bracket is the state of one level of ( ) or [ ].
type bracket struct {
	run     int // tokens since the last comma
	inner   int // the deepest bracket in that run
	deepest int // over the finished runs
	setOps  int // UNION and its kin, the only chains that cross commas

	items   int  // commas, plus one
	sawSet  bool // a SET list may be under way
	columns bool // it opened where SET (a, b) = ... would
	base    int  // how often the tree repeats the whole bracket
	repeats int  // how often it repeats the present run
}

func (b *bracket) endRun() {
	b.deepest = max(b.deepest, b.run+b.inner)
	b.run, b.inner, b.repeats = 0, 0, b.base
}

func (b *bracket) depth() int { return max(b.deepest, b.run+b.inner) + b.setOps }

// roughly saves lexing a short text. No token is shorter than a byte, and only
// SET makes the tree repeat any.
func roughly(text string) (m measure, ok bool) {
	if len(text) > maxBrackets || len(text)*stackPerToken > threadStack/2 {
		return m, false
	}
	for i := 2; i < len(text); i++ {
		if text[i-2]|0x20 == 's' && text[i-1]|0x20 == 'e' && text[i]|0x20 == 't' {
			return m, false
		}
	}
	return measure{len(text), len(text), len(text)}, true
}

// measureText stops early once a limit is passed.
func measureText(text string) measure {
	var m measure
	lexer := Lexer{Text: text}
	open := append(make([]bracket, 0, 8), bracket{base: 1, repeats: 1})
	itemStarts := false
	for m.tokens <= maxTokens && m.bytes <= maxRepeatedBytes && len(open) <= maxBrackets {
		token := lexer.Next()
		if token.Kind == End {
			break
		}
		top := &open[len(open)-1]
		top.run++
		m.tokens += top.repeats
		m.bytes += top.repeats * (token.Stop - token.Start)
		startsItem := itemStarts
		itemStarts = false
		switch c := text[token.Start]; {
		case token.Kind == Word && lexer.Is(token, "set"):
			top.sawSet, itemStarts = true, true
		case token.Kind == Word && (lexer.Is(token, "union") || lexer.Is(token, "intersect") || lexer.Is(token, "except")):
			top.setOps++
		case c == ',':
			top.endRun()
			top.items++
			itemStarts = top.sawSet
		case c == ';':
			top.endRun()
			top.sawSet = false
		case c == '(' || c == '[':
			open = append(open, bracket{items: 1, columns: startsItem, base: top.repeats, repeats: top.repeats})
		case (c == ')' || c == ']') && len(open) > 1:
			outer := &open[len(open)-2]
			outer.inner = max(outer.inner, top.depth())
			if top.columns && byteAt(text, skipBlanks(text, token.Stop)) == '=' {
				// The tree has the right side of SET (a, b) = ... once for each column.
				outer.repeats = min(outer.repeats*top.items, maxTokens+1)
			}
			open = open[:len(open)-1]
		}
	}
	if len(open) > maxBrackets {
		m.depth = maxChain + 1
	}
	for i := range open {
		m.depth += open[i].depth()
	}
	return m
}
