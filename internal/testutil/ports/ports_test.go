package ports

import (
	"net"
	"testing"
)

func TestAPortThatIsReservedOrInUseIsNotGivenOut(t *testing.T) {
	reserved := "127.0.0.1:" + Reserve(t)
	if claim(t, reserved) == nil {
		t.Errorf("%s was given out twice", reserved)
	}

	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if claim(t, server.Addr().String()) == nil {
		t.Errorf("%s was given out while a server listens on it", server.Addr())
	}
}
