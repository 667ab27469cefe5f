package main

import (
	"errors"
	"strconv"
	"strings"
)

// element is a node of an AWS reply. Its methods accept nil, which stands for an absent element.
//
// encoding/xml is several times slower, which a listing of a large fleet cannot afford inside
// the sandbox. This reads what AWS writes: elements and escaped text, without CDATA or comments.
type element struct {
	name, raw   string
	first, next *element
}

var errNotXML = errors.New("the reply is not whole XML")

func parseXML(text string) (*element, error) {
	type frame struct{ element, lastChild *element }
	var document element
	var spare []element
	open := []frame{{element: &document}}
	for {
		content, rest, more := strings.Cut(text, "<")
		if !more {
			break
		}
		markup, rest, closed := strings.Cut(rest, ">")
		if !closed || markup == "" || markup[0] == '!' {
			return nil, errNotXML
		}
		text = rest
		parent := &open[len(open)-1]
		switch markup[0] {
		case '?':
		case '/':
			if len(open) == 1 || markup[1:] != parent.element.name {
				return nil, errNotXML
			}
			parent.element.raw = content
			open = open[:len(open)-1]
		default:
			if len(spare) == 0 {
				spare = make([]element, 256) // Allocating one by one takes most of the time.
			}
			child := &spare[0]
			spare = spare[1:]
			markup, empty := strings.CutSuffix(markup, "/")
			child.name, _, _ = strings.Cut(markup, " ")
			if parent.lastChild == nil {
				parent.element.first = child
			} else {
				parent.lastChild.next = child
			}
			parent.lastChild = child
			if !empty {
				open = append(open, frame{element: child})
			}
		}
	}
	if len(open) != 1 || document.first == nil {
		return nil, errNotXML
	}
	return document.first, nil
}

// at follows a path of names. They match in any case, as EC2 and Auto Scaling differ in that.
func (e *element) at(path ...string) *element {
	for _, name := range path {
		if e == nil {
			break
		}
		for e = e.first; e != nil && (len(e.name) != len(name) || !strings.EqualFold(e.name, name)); {
			e = e.next
		}
	}
	return e
}

// list returns the children of the element at path.
func (e *element) list(path ...string) (children []*element) {
	if parent := e.at(path...); parent != nil {
		for child := parent.first; child != nil; child = child.next {
			children = append(children, child)
		}
	}
	return children
}

func (e *element) texts(path ...string) (texts []string) {
	for _, child := range e.list(path...) {
		texts = append(texts, child.text())
	}
	return texts
}

func (e *element) text(path ...string) string {
	e = e.at(path...)
	if e == nil {
		return ""
	}
	text, rest, escaped := strings.Cut(e.raw, "&")
	for escaped {
		var entity, plain string
		entity, rest, _ = strings.Cut(rest, ";")
		plain, rest, escaped = strings.Cut(rest, "&")
		text += unescape(entity) + plain
	}
	return text
}

// number is 0 for an absent element.
func (e *element) number(path ...string) int {
	number, _ := strconv.Atoi(e.text(path...))
	return number
}

var entities = map[string]string{"amp": "&", "lt": "<", "gt": ">", "quot": `"`, "apos": "'"}

func unescape(entity string) string {
	digits, base := strings.TrimPrefix(entity, "#"), 10
	if hex, ok := strings.CutPrefix(entity, "#x"); ok {
		digits, base = hex, 16
	}
	if code, err := strconv.ParseInt(digits, base, 32); err == nil {
		return string(rune(code))
	}
	return entities[entity]
}
