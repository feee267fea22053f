package mcpclient

import "testing"

func TestBatchCommandLine(t *testing.T) {
	const script = `C:\Program Files\nodejs\npx.cmd`
	for argument, want := range map[string]string{
		`@scope/server`:        `@scope/server`,
		``:                     `""`,
		`two words`:            `"two words"`,
		`http://h/?a=1&b=2`:    `"http://h/?a=1&b=2"`,
		`a|b>c^d(e)!f!`:        `"a|b>c^d(e)!f!"`,
		`%PATH%`:               `"%%cd:~,%PATH%%cd:~,%"`,
		`{"a":"x & y"}`:        `"{""a"":""x & y""}"`,
		`C:\My Files\`:         `"C:\My Files\\"`,
		`ends with "`:          `"ends with """`,
		`slash \" and \ alone`: `"slash \\"" and \ alone"`,
	} {
		got, _ := batchCommandLine(script, []string{"-y", argument})
		equal(t, argument, got, `cmd.exe /e:on /v:off /d /s /c ""`+script+`" -y `+want+`"`)
	}
	if _, err := batchCommandLine(script, []string{"a\nb"}); err == nil {
		t.Error("a line break, which would end the command, was taken")
	}
}
