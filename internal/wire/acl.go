package wire

import (
	"fmt"
	"strings"
)

// permLetters names the permissions, lowest bit first.
const permLetters = "rwcda"

// ParseACL reads an entry in zkCli's form scheme:id:permissions, such as
// world:anyone:r. The id may be empty or hold colons.
func ParseACL(text string) (ACL, error) {
	first, last := strings.IndexByte(text, ':'), strings.LastIndexByte(text, ':')
	if first < 1 || first == last {
		return ACL{}, fmt.Errorf("the ACL entry %q is not scheme:id:permissions", text)
	}
	e := ACL{Scheme: text[:first], ID: text[first+1 : last]}
	for _, letter := range text[last+1:] {
		bit := strings.IndexRune(permLetters, letter)
		if bit < 0 {
			return ACL{}, fmt.Errorf("the ACL entry %q has the permission %q, which is none of cdrwa", text, letter)
		}
		e.Perms |= 1 << bit
	}
	return e, nil
}

// FormatACL returns the text that ParseACL reads.
func FormatACL(e ACL) string {
	text := e.Scheme + ":" + e.ID + ":"
	for _, letter := range "cdrwa" {
		if e.Perms&(1<<strings.IndexRune(permLetters, letter)) != 0 {
			text += string(letter)
		}
	}
	return text
}
