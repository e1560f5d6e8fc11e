// Package dashboard tests the dashboard in Chromium, against servers that it
// starts on loopback.
//
// To renew the picture in the docs:
//
//	go test ./dashboard -run Picture -picture ../../docs/dashboard.png
package dashboard
