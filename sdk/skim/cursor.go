package skim

// Cursor reads a JSON text from front to back.
type Cursor struct {
	text   string
	at     int
	broken bool
}

// NewCursor returns a cursor before the first value of text.
func NewCursor(text string) *Cursor { return &Cursor{text: text} }

// Broken reports whether the text was cut short, or was not the object or array asked for.
func (c *Cursor) Broken() bool { return c.broken }

// Object calls visit before each value of the next object. A value that visit does not read is skipped.
func (c *Cursor) Object(visit func(key string)) {
	for more := c.open('{', '}'); more; {
		key, ok := c.key()
		if !ok {
			c.stop()
			return
		}
		before := c.at
		visit(key)
		if c.at == before {
			c.Value()
		}
		if c.at < len(c.text) && c.text[c.at] == ',' {
			c.at++
		} else {
			more = c.next('}')
		}
	}
}

// key passes over a key and its colon.
func (c *Cursor) key() (key string, ok bool) {
	// Most keys are short, and have no escape or white space.
	if rest := c.text[c.at:]; len(rest) > 2*wordSize+1 && rest[0] == '"' {
		end := 1 + firstOf(quotesAndEscapes(word(rest[1:])))
		if end > wordSize {
			end += firstOf(quotesAndEscapes(word(rest[end:])))
		}
		if end <= 2*wordSize && rest[end] == '"' && rest[end+1] == ':' {
			c.at += end + 2
			return rest[1:end], true
		}
	}
	quoted := c.Value()
	return quoted.Text(), quoted.IsString() && c.take(':')
}

// Array calls visit, which must read it, before each item of the next array.
func (c *Cursor) Array(visit func()) {
	for more := c.open('[', ']'); more; more = c.next(']') {
		visit()
	}
}

// Value passes over the next value and returns its text.
func (c *Cursor) Value() Value {
	first := c.peek()
	start, end := c.at, c.at
	switch first {
	case '{', '[':
		end = nestedEnd(c.text, start+1)
	case '"':
		end = stringEnd(c.text, start+1)
	default:
		for end+wordSize <= len(c.text) {
			w := word(c.text[end:])
			length := firstOf(below(w, ' '+1) | equal(w, ',') | equal(w, '}') | equal(w, ']'))
			end += length
			if length < wordSize {
				break
			}
		}
		for end < len(c.text) && c.text[end] > ' ' && c.text[end] != ',' && c.text[end] != '}' && c.text[end] != ']' {
			end++
		}
	}
	if end <= start {
		c.stop()
		return ""
	}
	c.at = end
	return Value(c.text[start:end])
}

func (c *Cursor) stop() { c.at, c.broken = len(c.text), true }

// peek passes over white space, and returns zero at the end.
func (c *Cursor) peek() byte {
	for ; c.at < len(c.text); c.at++ {
		if b := c.text[c.at]; b > ' ' {
			return b
		}
	}
	return 0
}

func (c *Cursor) take(b byte) bool {
	if c.peek() != b {
		return false
	}
	c.at++
	return true
}

func (c *Cursor) open(opener, closer byte) (more bool) {
	if !c.take(opener) {
		c.stop()
		return false
	}
	return !c.take(closer)
}

func (c *Cursor) next(closer byte) (more bool) {
	more = c.take(',')
	if !more && !c.take(closer) {
		c.stop()
	}
	return more
}

// stringEnd returns the index after the quote that closes a string, or -1.
func stringEnd(text string, at int) int {
	for ; at < len(text); at++ {
		if at+wordSize < len(text) {
			at += min(firstOf(quotesAndEscapes(word(text[at:]))), wordSize-1)
		}
		switch text[at] {
		case '"':
			return at + 1
		case '\\':
			at++
		}
	}
	return -1
}

// A scan's state is one number: the depth of nesting above the mode, with room below for a byte.
const (
	inString  = 1 << 8
	inEscape  = 2 << 8
	modeMask  = 3 << 8
	oneDeeper = 4 << 8
)

// steps holds what each byte adds to the state in each mode.
var steps = func() (table [oneDeeper]int) {
	table['{'], table['['], table['}'], table[']'] = oneDeeper, oneDeeper, -oneDeeper, -oneDeeper
	table['"'], table[inString|'"'], table[inString|'\\'] = inString, -inString, inEscape-inString
	for b := range 256 {
		table[inEscape|b] = inString - inEscape
	}
	return table
}()

// step also collects the states so far in seen, which turns negative once the value has closed.
func step(state, seen int, b byte) (int, int) {
	state += steps[state&modeMask|int(b)]
	return state, seen | state
}

// nestedEnd returns the index after the bracket that closes an object or array, or -1.
// It takes eight bytes a turn, without a branch, until the end lies among them.
func nestedEnd(text string, at int) int {
	state := 0
	for ; at+8 <= len(text); at += 8 {
		block := text[at : at+8]
		next, seen := step(state, 0, block[0])
		next, seen = step(next, seen, block[1])
		next, seen = step(next, seen, block[2])
		next, seen = step(next, seen, block[3])
		next, seen = step(next, seen, block[4])
		next, seen = step(next, seen, block[5])
		next, seen = step(next, seen, block[6])
		next, seen = step(next, seen, block[7])
		if seen < 0 {
			break
		}
		state = next
	}
	for ; at < len(text); at++ {
		state, _ = step(state, 0, text[at])
		if state < 0 {
			return at + 1
		}
	}
	return -1
}
