package body

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// role is what a member, an element or an attribute is for, going by its name.
type role uint8

const (
	other       role = iota
	successFlag      // false means that the call failed
	errorFlag        // true does
	errorText        // holds the error, or a list of them
	errorCode        // names the error
	code             // names the outcome, good or bad
	label            // names an error's kind, but is ordinary data in a good reply
	message          // explains the outcome, good or bad
	content          // a message in an error, but ordinary data in a good reply
	notice           // a remark that some APIs send in place of the data
	details          // holds field errors, or more about the error
	field            // says which argument is wrong
	advice           // says what would have been right
	payload          // the data, though some APIs put the error's text there
	record           // shows that the reply describes a thing, or a page of things
	envelope         // accompanies good and bad replies alike
	echo             // repeats the request or the server's stack, so it proves nothing
	waitTime         // says when to try again
	retryFlag        // true says that trying again may help
)

func (r role) isOneOf(list ...role) bool { return slices.Contains(list, r) }

// roles is keyed by names as fold leaves them.
var roles = index(map[role]string{
	successFlag: "ok success succeeded successful issuccess issuccessful isok issucceeded wassuccessful successed succ",
	errorFlag:   "iserror haserror haserrors iserroredonprocessing errored erroroccurred isfailure isfault",
	errorText: `error errors err errormessage errormessages errormsg errmsg errortext errtext errordescription errordesc
		errordetail errordetails errorcauses errorinfo errorreason errorresponse errorsummary errorstring errorlist errorusermsg
		odataerror apierror fault faultstring exception exceptionmessage exceptiontext serviceexception errorchain
		errs errmessage errdesc errdetail errinfo errstr errorstr errormsgs errordata errorresult requesterror validationerror erro erreur fehler`,
	errorCode: "errorcode errorcodes errcode errno errornumber errornum errorid errortype errorname errorkey errorstatus errorclass errorcategory errnum errnr faultcode exceptiontype exceptioncode",
	code: `code cod status stat statuscode httpstatus httpcode httpstatuscode responsecode responsestatus resultcode
		returncode retcode ret infocode ack apistatus statustxt respcode rspcode rescode rtncode rtcd rc s retval returnvalue
		resultstatus requeststatus returnstatus replycode apicode msgcode messagecode subcode`,
	label: "type object kind name category tag slug classification quotaid quotalimit policyname violatedpolicies period window interval limittype",
	message: `message messages msg detail reason info issue shortmessage explanation hint cause raw statusmessage statusmsg
		statustext statusdescription retmsg resultmsg responsemessage responsedetails longmessage usermessage
		developermessage displaymessage messagetext resultmessage returnmessage returnmsg respmsg respmessage respdesc rspmsg resmsg
		responsemsg responsetext responsedescription debuginfo resultdesc resultdescription resulttext statusinfo statusdetail statusdesc statusverbose submsg`,
	content: "title text summary description desc string comment remark",
	notice:  "information note notice",
	details: "details reasons fields fielderrors validation validationerrors violations fieldviolations invalidparams invalidparameters issues problems modelstate",
	field:   "field fieldname param parameter loc pointer path instancepath property propertypath attribute",
	advice:  "allowed allowedvalues validvalues expected options supported required missing needed suggestion suggestions didyoumean",
	payload: "data result results response apiresponse responsedata payload",
	record: `id sid uuid created updated total totalcount count page hasmore nextpage nextcursor valid isvalid
		progress level severity state exitcode stdout stderr output logs duration line passed verified healthy attempts
		done event job task starttime endtime delaytime started finished completed`,
	envelope: `reqid traceid correlationid transactionid transactid trid responseid invocationid
		faultid logid userid accountid processid callid rid tid timestamp time servertime
		responsetime executiontime executetime generatedat took elapsed meta metadata
		responsemetadata baseresp header extensions links documentationurl documentation docs docurl help moreinfo errorref
		version apiversion jsonrpc warning warnings instance ts ttl timenow intime outtime requesttime currenttime elapsedtime
		responseheader requestinfo head responsemeta errorurl helpurl docsurl support terms termsofuse termsofservice servedby messagecount copyright paging pagination sign`,
	echo:      "input request params args arguments query value values ctx stack stacktrace trace traceback backtrace",
	retryFlag: "retryable retriable isretryable isretriable shouldretry transient istransient temporary",
	waitTime:  "retryafter retryat backoff wait estimatedtime reset resetat resetsat cooldown throttleseconds",
})

// waitName matches the many other names for a wait. It is too slow for every good reply.
var waitName = regexp.MustCompile(`^(x?ratelimit|quota|limit|next|recommended|suggested|throttle|flood)?(retry|tryagain|resets?|wait|backoff|cooldown)` +
	`(after|in|at|delay|time|timestamp|date|for)*(s|secs?|seconds|ms|millis|milliseconds|minutes)?$|` +
	`^(ms|seconds|time)(until|to|before)(reset|retry|next|wait)|^ratelimitnext$|^(blocked|banned|throttled|limited)(until|for)$|^delay(seconds|ms)$|^next(valid|allowed|available)(request|at|time)`)

// roleInError is roleOf for a body that is known to be an error.
func roleInError(name []byte) role {
	var buffer [longestName]byte
	if waitName.Match(fold(&buffer, name)) {
		return waitTime
	}
	return roleOf(name)
}

// lastWords gives a role to a name that is not in roles.
var lastWords = index(map[role]string{record: "id at status state", content: "message msg error info description", label: "code"})

// meaning is what a flag, a status word or a code says.
type meaning uint8

const (
	neutral meaning = iota
	yes
	no
	good
	bad
)

// meanings leaves out "failed", which is as often said of a job that was fetched as of the call itself.
var meanings = index(map[meaning]string{
	yes:  "true",
	no:   "false 0 00 000 0000 00000 000000",
	good: "ok success successful succeeded none noerror noerrors null 200 201 202 204",
	bad: `error err fail ko nok notok invalidrequest invalidargument badrequest requestdenied unauthorized
		unauthenticated notauthorized toomanyrequests overquerylimit overdailylimit unknownerror internalerror servererror`,
})

func index[T comparable](lists map[T]string) map[string]T {
	byWord := map[string]T{}
	for kind, list := range lists {
		for word := range strings.FieldsSeq(list) {
			byWord[word] = kind
		}
	}
	return byWord
}

// longestName is more than the length of any word in the tables above.
const longestName = 32

// fold makes error_code, errorCode and "Error Code" one name.
func fold(buffer *[longestName]byte, name []byte) []byte {
	if len(name) > longestName {
		return nil
	}
	folded := buffer[:0]
	for _, c := range name {
		if lower := c | 0x20; 'a' <= lower && lower <= 'z' || '0' <= c && c <= '9' || c >= 0x80 {
			folded = append(folded, lower)
		}
	}
	return folded
}

func roleOf(name []byte) role {
	var buffer [longestName]byte
	folded := fold(&buffer, name)
	if r := roles[string(folded)]; r != other {
		return r
	}
	if bytes.HasSuffix(folded, []byte("requestid")) {
		return envelope
	}
	if rest, found := bytes.CutPrefix(folded, []byte("api")); found && bytes.HasPrefix(rest, []byte("err")) {
		return roles[string(rest)]
	}
	return lastWords[string(fold(&buffer, lastWord(name)))]
}

// lastWord is "id" for job_id, and "Id" for jobId. It is empty for one word.
func lastWord(name []byte) []byte {
	for i := len(name) - 1; i > 0; i-- {
		if before := name[i-1]; before == '_' || before == '-' || before >= 'a' && 'A' <= name[i] && name[i] <= 'Z' {
			return name[i:]
		}
	}
	return nil
}

func meaningOf(word []byte) meaning {
	var buffer [longestName]byte
	return meanings[string(fold(&buffer, word))]
}

// httpError returns the 4xx or 5xx status that text spells, or 0.
func httpError(text []byte) int {
	if len(text) != 3 || text[0] != '4' && text[0] != '5' || text[1]-'0' > 9 || text[2]-'0' > 9 {
		return 0
	}
	return int(text[0]-'0')*100 + int(text[1]-'0')*10 + int(text[2]-'0')
}
