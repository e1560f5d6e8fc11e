package wire

import "testing"

func TestACLText(t *testing.T) {
	for text, want := range map[string]ACL{
		"world:anyone:cdrwa": {PermAll, "world", "anyone"},
		"digest:ann:hash:ra": {PermRead | PermAdmin, "digest", "ann:hash"},
		"auth::cw":           {PermCreate | PermWrite, "auth", ""},
		"ip:::1:":            {0, "ip", "::1"},
	} {
		if got, err := ParseACL(text); got != want || err != nil || FormatACL(want) != text {
			t.Errorf("ParseACL(%q) = %v, %v; FormatACL(%v) = %q", text, got, err, want, FormatACL(want))
		}
	}
	for _, text := range []string{"", "world", "world:r", ":anyone:r", "world:anyone:x"} {
		if got, err := ParseACL(text); err == nil {
			t.Errorf("ParseACL(%q) = %v, want an error", text, got)
		}
	}
}
