package lock_test

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/sdktest"
)

func TestMain(m *testing.M) { sdktest.Main(m) }
