package body

import (
	"bytes"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// Verdict is what the body of a 2xx reply says about the call.
type Verdict int

const (
	// Success is any body that is not an error envelope.
	Success Verdict = iota
	// Doubtful holds only a message and a code, which some APIs give a success too.
	Doubtful
	// Failure is an error envelope.
	Failure
)

// maxStrays is how many plain values may stand beside "ok": false and a reason.
const maxStrays = 3

// xmlError matches a document whose root is an error, a SOAP fault, or a response marked as failed.
var xmlError = regexp.MustCompile(`(?i)^(<\?[^>]*>\s*)*(<(\w+:)?(error|error_?response|\w*exceptionreport)(\s[^>]*)?>\s*([^<\s]|<\w)|` +
	`<(rsp|\w*response)\s[^>]*\bstat(us)?="(fail|error)"|` +
	`<([\w-]+:)?envelope[^>]*>\s*(<[\w:-]*header[^>]*/>\s*)?<[\w:-]*body[^>]*>\s*<([\w-]+:)?fault[\s>])`)

// Judge looks for an error envelope: a top level that says that the call failed, and holds no data.
func Judge(body []byte) Verdict {
	body = bytes.TrimSpace(body)
	switch {
	case len(body) > maxSize:
	case bytes.HasPrefix(body, []byte("<")) && xmlError.Match(body):
		return Failure
	case value(body).kind() == '{':
		if verdict := judgeObject(body, true); verdict != Success && jsontext.Value(body).IsValid(lenient...) {
			return verdict
		}
	}
	return Success
}

// A claim is what one member of an object says. It depends on that member
// alone, so the order of members cannot matter.
type claim int

const (
	nothing    claim = iota
	succeeds         // "ok": true, a record's field, or a list or an object of data
	denies           // "ok": false
	saysError        // "status": "error", which may be said of a job
	holdsError       // "error": "...", "errors": [...]
	namesError       // "code": 404, "error_code": 7
	oddCode          // "code": 10013
	explains         // "message": "..."
	remarks          // "Information": "...", in place of the data
	stray            // a plain value, which may be data
	mayExplain       // "description": "...", a stray that explains a failure if there is one
	claimCount
)

// judgeObject stops at the first sign of success, so most replies are hardly read.
func judgeObject(object value, isTop bool) Verdict {
	var said [claimCount]int
	var isRPC, hasID bool
	for name, v := range object.members() {
		switch c := claimOf(name, v); {
		case string(name) == "jsonrpc":
			isRPC = true
		case string(name) == "id": // a JSON-RPC request's, or else a record's
			hasID = !v.isEmpty()
		case isTop && isWrapper(name) && judgeObject(v, false) == Failure:
			said[holdsError]++
		case c == succeeds, said[stray] > maxStrays:
			return Success
		default:
			said[c]++
		}
	}
	strays, hasReason := said[stray]+said[mayExplain], said[holdsError]+said[explains]+said[mayExplain] > 0
	switch {
	case hasID && !isRPC:
	case strays == 0 && said[denies]+said[saysError]+said[holdsError] > 0:
		return Failure
	case hasReason && (said[denies] > 0 && strays <= maxStrays || said[saysError] > 0 && strays == 1 || said[namesError] > 0 && strays == 0):
		return Failure
	case strays == 0 && (said[oddCode] > 0 && hasReason || said[remarks] > 0):
		return Doubtful
	}
	return Success
}

// isWrapper is true for the outer name of {"Response": {"Error": ...}} and {"json": {"errors": ...}}.
func isWrapper(name []byte) bool { return string(name) == "Response" || string(name) == "json" }

func claimOf(name []byte, v value) claim {
	r := roleOf(name)
	switch {
	case v.isEmpty(), r.isOneOf(envelope, waitTime, retryFlag, field, advice):
		return nothing
	case r == record:
		return succeeds
	case r == echo:
		return stray
	case !v.isContainer():
		return scalarClaim(r, name, v)
	case r == errorText:
		return errorClaim(v)
	case r == payload && v.kind() == '{':
		return payloadClaim(v)
	case bytes.HasPrefix(name, []byte("detail")):
		return explains
	case r == message, r == details:
		return mayExplain
	}
	return succeeds
}

func scalarClaim(r role, name []byte, v value) claim {
	word := v.word()
	means, isNumber := meaningOf(word), jsontext.Value(word).Kind() == '0'
	switch {
	case r == successFlag && means == no && isNumber: // a flag, or a count
		return oddCode
	case r == successFlag && means == no, r.isOneOf(errorFlag, errorText) && means == yes, r == message && string(word) == "NOTOK":
		return denies
	case r == successFlag && means == yes, r.isOneOf(code, message) && means == good && !isNumber:
		return succeeds
	case means == good, means == no:
		return stray
	case r == code && means == bad, string(name) == "Response" && means == bad:
		return saysError
	case r == errorText && !isNumber:
		return holdsError
	case r == errorCode, r == code && httpError(word) != 0:
		return namesError
	case r == errorText, r == code && (isNumber || bytes.HasSuffix(name, []byte("ode"))):
		return oddCode
	case r == message, r == details:
		return explains
	case r == notice && name[0] < 'a': // a lower-case "note" is someone's data
		return remarks
	case r.isOneOf(content, payload) && v.kind() == '"':
		return mayExplain
	}
	return stray
}

// errorClaim tells an error from {"code": "ok"}, which some APIs send with every
// reply, from counts, and from an error tracker's list, whose items have ids and dates.
func errorClaim(v value) claim {
	if v.kind() == '[' {
		if v = v.inside(); v.kind() == '"' || v.kind() == '[' {
			return holdsError
		}
	}
	said, recordFields := stray, 0
	for name, member := range v.members() {
		r := roleOf(name)
		isCode := r.isOneOf(code, errorCode)
		if means := meaningOf(member.word()); isCode && (means == good || means == no) {
			return stray
		}
		if r == record {
			recordFields++
		} else if !member.isEmpty() && (isCode || member.kind() == '"' || member.isContainer()) {
			said = holdsError
		}
	}
	if recordFields > 1 {
		return succeeds
	}
	return said
}

// payloadClaim reads a "data" or "result" object. GraphQL's holds only nulls if
// nothing succeeded, and other APIs put the reason there.
func payloadClaim(object value) claim {
	said, isError := nothing, false
	for name, v := range object.members() {
		switch {
		case string(name) == "isError": // an MCP tool's result
			isError = v.kind() == 't'
		case v.kind() == 'n':
		case string(name) == "content", roleOf(name).isOneOf(message, errorText, errorCode, code):
			said = mayExplain
		default:
			return succeeds
		}
	}
	if isError {
		return denies
	}
	return said
}
