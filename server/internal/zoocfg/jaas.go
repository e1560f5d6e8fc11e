package zoocfg

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// JAASKey names the JAAS file.
const JAASKey = "java.security.auth.login.config"

// SASLUsers returns the passwords in the JAAS file's server section, by user.
// It is nil only if no file is named.
func (f *File) SASLUsers() map[string]string {
	// Java reads the value as a URL, and takes a leading = to mean "only this file".
	path := strings.TrimPrefix(strings.TrimPrefix(f.Text(JAASKey), "="), "file:")
	if path == "" {
		return nil
	}
	text, err := readText(path)
	if err != nil {
		f.Failf(JAASKey, "%w", err)
		return nil
	}
	users, err := parseJAAS(text, cmp.Or(f.Text("sasl.serverconfig"), "Server"))
	if err != nil {
		f.Failf(JAASKey, "%s: %w", path, err)
	}
	return users
}

// The grammar is
//
//	file    = { name "{" { module } "}" ";" }
//	module  = class flag { option "=" value } ";"
//
// with Java's comments. Each pattern consumes one step from the text's front.
const (
	jaasGap  = `(?:\s|//[^\n]*(?:\n|$)|/\*(?:[^*]|\*+[^*/])*\*+/)*`
	jaasWord = `("(?:[^"\\\n]|\\.)*"|[^\s{};="/]+)`
)

var (
	jaasSection    = jaasStep(jaasWord, `\{`)
	jaasModule     = jaasStep(jaasWord, `(?i:required|requisite|sufficient|optional)\b`)
	jaasOption     = jaasStep(jaasWord, `=`, jaasWord)
	jaasModuleEnd  = jaasStep(`;`)
	jaasSectionEnd = jaasStep(`\}`, `;?`)
	jaasStart      = jaasStep()
	jaasEscape     = regexp.MustCompile(`\\.`)
	jaasControls   = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t")
)

func jaasStep(tokens ...string) *regexp.Regexp {
	return regexp.MustCompile(`^` + strings.Join(tokens, jaasGap) + jaasGap)
}

// parseJAAS returns the user_NAME options of one section. Its errors quote
// nothing from the text, where any word may be a password.
func parseJAAS(text, section string) (map[string]string, error) {
	rest := text
	var words []string
	take := func(step *regexp.Regexp) bool {
		if words = step.FindStringSubmatch(rest); words != nil {
			rest = rest[len(words[0]):]
		}
		return words != nil
	}
	expected := func(what string) error {
		return fmt.Errorf("line %d: expected %s", 1+strings.Count(text[:len(text)-len(rest)], "\n"), what)
	}
	users := map[string]string{}
	for take(jaasStart); rest != ""; {
		if !take(jaasSection) {
			return nil, expected("a section's name and {")
		}
		wanted := unquote(words[1]) == section
		for !take(jaasSectionEnd) {
			if !take(jaasModule) {
				return nil, expected("a login module and its flag, or }")
			}
			if wanted && strings.Contains(words[1], "Krb5") {
				return nil, errors.New(noKerberos)
			}
			for !take(jaasModuleEnd) {
				if !take(jaasOption) {
					return nil, expected(`option="value" or ;`)
				}
				if user, ok := strings.CutPrefix(unquote(words[1]), "user_"); ok && wanted {
					if strings.Contains(words[2], "${") {
						return nil, fmt.Errorf("the password of %q refers to a JVM property: write the password itself", user)
					}
					users[user] = unquote(words[2])
				}
			}
		}
	}
	return users, nil
}

func unquote(word string) string {
	if word[0] != '"' {
		return word
	}
	return jaasEscape.ReplaceAllStringFunc(word[1:len(word)-1], func(escape string) string {
		return strings.TrimPrefix(jaasControls.Replace(escape), `\`)
	})
}
