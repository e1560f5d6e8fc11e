package zoocfg

import (
	"maps"
	"strings"
	"testing"
)

const jaas = `/* Users
   of the ensemble. **/
Client { com.sun.security.auth.module.Krb5LoginModule required user_client="no"; };
Server {
    org.apache.zookeeper.server.auth.DigestLoginModule required // user_old="gone"
    username="not a user"
    user_ann = "a;b}//c"
    user_bob-2=bare
    user_cy="q\"\\n\$\t";
};
`

func TestJAASUsers(t *testing.T) {
	users := map[string]string{"ann": "a;b}//c", "bob-2": "bare", "cy": "q\"\\n$\t"}
	for text, want := range map[string]map[string]string{
		jaas:                                   users,
		strings.ReplaceAll(jaas, "\n", "\r\n"): users,
		"":                                     {},
		"// nobody":                            {},
		"Server {};":                           {},
	} {
		if got, err := parseJAAS(text, "Server"); err != nil || got == nil || !maps.Equal(got, want) {
			t.Errorf("%s\ngives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestJAASErrorsShowNoPassword(t *testing.T) {
	for text, want := range map[string]string{
		"Server {\nM required\nuser_a=\"hunter2;\n};":       "line 3",
		"Server {\nM required\nuser_a=my hunter2;\n};":      "line 3",
		"Server {\nM user_a=hunter2;\n};":                   "line 2: expected a login module",
		"Server { M required user_a=\"${hunter2}\"; };":     "JVM property",
		"Server { a.Krb5LoginModule required k=hunter2; };": "Kerberos",
		"hunter2": "line 1",
	} {
		_, err := parseJAAS(text, "Server")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\ngives %v, want an error with %q", text, err, want)
		}
	}
}

func FuzzJAAS(f *testing.F) {
	f.Add(jaas)
	f.Fuzz(func(t *testing.T, text string) {
		users, err := parseJAAS(text, "Server")
		if (users == nil) == (err == nil) || len(users) > strings.Count(text, "=") {
			t.Errorf("users %q, error %v", users, err)
		}
	})
}
