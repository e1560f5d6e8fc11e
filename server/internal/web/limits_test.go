package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/sync/semaphore"
)

func TestLargeBodiesAndRepliesShareABudget(t *testing.T) {
	w := &Web{bodies: semaphore.NewWeighted(3 * bodyStep), replies: semaphore.NewWeighted(3 * bodyStep)}
	newCall := func(method string, size int) *call {
		return &call{web: w, ResponseWriter: httptest.NewRecorder(), r: httptest.NewRequest(method, "/", strings.NewReader(strings.Repeat("x", size)))}
	}
	check := func(what string, err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", what, err, want)
		}
	}
	read := func(size int) (*call, error) {
		c := newCall(http.MethodPut, size)
		_, err := c.body(size)
		return c, err
	}
	first, err := read(3 * bodyStep)
	check("the first large body", err, nil)
	_, err = read(bodyStep)
	check("a second", err, errBusy)
	_, err = read(100)
	check("a small one", err, nil)
	first.release()
	_, err = read(3 * bodyStep)
	check("a large one after the first has ended", err, nil)

	send := func(method string, size int) error {
		return newCall(method, 0).send(http.StatusOK, bytesType, make([]byte, size))
	}
	check("a large reply", send(http.MethodGet, 3*bodyStep), nil)
	check("the next", send(http.MethodGet, 3*bodyStep), nil)
	check("one over the budget", send(http.MethodGet, 4*bodyStep), errBusy)
	check("the same for a write", send(http.MethodPost, 4*bodyStep), nil)
}
