package text

import (
	"regexp"
	"strings"
)

// plainWord is what a POSIX shell leaves alone.
var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWords joins the words so that a POSIX shell reads the same ones.
func ShellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
