package classify

import (
	"slices"

	"toolproxy/internal/tool"
)

// A sign is wording that gives a failure its type. See phrase for the notation.
type sign struct {
	name   string
	typ    tool.Type
	under  func(status int) bool // nil for any status
	says   phrases               // in a code or a message
	code   phrases               // in a code only, for words too common in prose
	with   phrases               // if set, one of these must be there as well
	beside phrases               // likewise, but in the same sentence
	unless phrases               // in a code or a message: the near misses

	plain      bool // see plainSigns
	general    bool // means something else when the message is about one argument
	mayBeBrief bool // gives "quota", but many APIs say the same of a brief limit
}

// Words that several signs share.
const (
	spent     = "exceed*|reach|reached|hit|exhausted|depleted|spent|consumed|surpassed|violat*"
	passed    = "exceed*|reach*|hit|exhausted|over|used|surpassed|above|past"
	money     = "credit|credits|balance|funds"
	calls     = "req|reqs|request|requests|call|calls|query|queries|searches|lookups|hits|transactions"
	units     = calls + "|credits|tokens|units|characters|minutes|messages|emails|sms|conversions|generations|scans|checks|verifications|renders"
	dead      = "invalid|incorrect|wrong|bad|expired|revoked|invalidated|disabled|deactivated|inactive|suspended|blocked|deleted|missing|malformed|unknown|unrecognized|unrecognised|illegal"
	running   = "outstanding|progress|flight|inflight|processing|running|pending|concurrent*|locked|ongoing"
	changes   = "delete|remove|edit|update|modify|change|rename|merge|move|transfer|add|create|follow|block|approve|close|reopen|cancel|overwrite|fork|leave|assign|archive|send|reply|comment|invite|join|retry|revoke|refund|publish"
	changed   = "deleted|removed|edited|updated|modified|changed|renamed|merged|moved|transferred|closed|reopened|cancelled|canceled|overwritten|archived|empty|retried|refunded|disabled"
	work      = "operation|operations|action|actions|task|tasks|job|jobs|event|update|updates|change|changes|modification|deployment|transaction|process|request|run|build|sync|import|export|migration|backup|deploy|scan|snapshot|upload|upgrade|restore|execution|merge"
	unsettled = "provisioning|initializing|initialising|starting|restarting|rebooting|stopping|creating|updating|modifying|upgrading|scaling|resizing|deploying|migrating|restoring|indexing|syncing|loading|warming|transitioning"
	done      = "complete|completes|completed|finish|finishes|finished|done|ends|ready"
	moment    = "second|seconds|sec|secs|minute|minutes|min|mins|hour|hours|ms"
	keyKind   = "api|access|auth|authentication|authorization|bearer|oauth|secret|subscription|app|application|license|licence|developer|consumer|client|security|session|server|write|ingest|publishable"
	keyWord   = "apikey|appid|appkey|accesskey|apitoken|credential|credentials|jwt|authentication|authorization|auth"
)

// badArgument is how validation errors read, which may name any setting.
const badArgument = `must be|not|have, should be, expected integer|number|string|boolean, invalid value|parameter|param|argument|field|type, unknown|unrecognized field|parameter|argument`

// Signs that other code asks about.
const (
	outstanding    = "request outstanding"
	noPermission   = "no permission"
	rateLimitNamed = "rate limit"
)

// signs is tried in order, and the first that matches decides.
var signs = []sign{
	{name: outstanding, typ: tool.Transient, under: status(400, 409, 422, 423, 425, 429), says: anyOf(`
		idempoten* .. ` + running + `, ` + running + ` .. idempoten*, idempoten* .. in use, idempoten* .. currently|still .. used
		another|previous|prior|earlier|original|first|same|identical|duplicate request .. progress|flight|processing|processed|running|pending|outstanding|handling
		another|previous|prior|earlier|original|first .. progress|flight|pending request, request .. already|still .. progress|flight|processing|running|pending|outstanding
		request .. being processed, ^ request in progress|flight $, key .. in progress|flight`),
		unless: anyOf(`different .. parameters|params|request|body|payload|arguments, mismatch*, already|was|been processed, too many, rate limit*`)},

	{name: "request too large", typ: tool.InvalidRequest, under: below500, plain: true, says: anyOf(`
		request|payload|prompt|input|message|entity|query|body|file|batch .. too large|long|big|complex
		request|payload|query|body size|length .. exceed*, context length|window, max|maximum .. complexity|depth .. exceed*, exceed* .. max|maximum .. complexity|depth
		single query .. cost, max cost exceeded, text|content|document|image|url too large|long|big, text|content|document|image|url is too large|long|big`),
		unless: anyOf(`took|taking|takes too long, circuit break*`)},

	{name: "content refused", typ: tool.InvalidRequest, under: status(200, 403, 500), says: anyOf(`
		flagged .. moderation|safety|unsafe|inappropriate, content policy|filter|moderation .. violat*|triggered|blocked, violat* .. content|safety policy|policies|guidelines
		maximum context length, context length|window .. exceed*`),
		unless: anyOf(`account|organization|key .. suspended|disabled|banned|terminated|flagged`)},

	{name: "payment declined", typ: tool.InvalidRequest, under: below500, says: anyOf(`
		card error|declined|decline, card was|is|has declined|expired|insufficient, instrument|transaction declined
		payment method error, insufficient funds|balance .. gas|transfer|order|margin|payout|withdraw*|trade|action
		order .. insufficient funds|balance|margin, amount .. exceeds .. balance|credit, insufficient margin|liquidity|stock|inventory|buying`)},

	{name: "credits spent", typ: tool.Quota, plain: true, says: anyOf(`
		insufficient|enough|no|zero|negative|low|sufficient ` + money + `|quota
		insufficient|enough|no|sufficient account|api|available|remaining|more|prepaid|user|wallet ` + money + `|quota|units
		out of .. ` + money + `|quota|searches|calls|requests|units
		` + money + ` .. exhausted|depleted|insufficient|exceeded|expired, ` + money + ` .. too low, ` + money + ` .. used|run up|out
		exhausted|depleted ` + money + `, balance is zero|negative|empty, wallet is empty, enough tokens .. account, no ` + calls + ` left|remaining .. plan|account
		used|exhausted|exceeded|consumed|spent .. credits, more|any credits, top up, 0 credits, recharge, add funds, add .. payment method, non payment, nonpayment
		billing|spend|spending|budget|usage|credit|plan|trial|subscription .. limit|limits|cap .. ` + spent + `
		` + passed + ` .. billing|spend|spending|usage|credit|plans|trial limit|limits|cap
		budget .. exceeded, exceeded .. budget, usage .. exceeded, hard limit .. reached
		payment required|overdue, unpaid|overdue|outstanding .. invoice*|bill|balance|payment*, past due $, arrear*
		billing .. disabled|inactive|required, billing .. not .. active|enabled, enable billing
		failed|missed payment $, need|needs|requires .. credits, positive balance, negative .. balance, balance .. not enough|sufficient, not enough money
		billing issue|problem|suspended, payment .. past due, account .. past due|overdue|delinquent|frozen .. payment|billing|balance|invoice
		status|http|code|error 402, 余 额 不 足, 欠 费, 额 度 .. 不|用|耗 足|完|尽, 配 额 .. 超|不|用, 充 值, saldo|solde insuficiente|insuffisant, недостаточно средств`),
		unless: anyOf(`complexity budget, credit card|note|memo .. invalid|expired|number|exceeded, no credit card|note|memo|found, no credits|quota|balance found, out of range|bounds
		to raise|increase .. rate limit*, top up amount|id, recharge amount|id, payment required field`)},

	{name: "throttled", typ: tool.RateLimit, plain: true, says: anyOf(`
		rate|burst|concurrency|concurrent|frequency|throughput|qps|rps|tps|rpm|tpm .. ` + spent + `
		` + passed + ` .. rate|burst|concurrency|frequency limit|limits, ` + passed + ` .. ratelimit*|concurrent|concurrency|throughput|qps|rps|tps
		rate limited|limiting, ratelimited, over rate $, ratelimit .. ` + spent + `, rate limit .. .. ` + spent + `, rate limit error|exception, ratelimit error, ^ rate limit $, ^ ratelimit $
		throttled|throttling, throttle violation|exceeded, throttle .. limit|requests, slow down, slowdown, spike arrest, flood wait|control
		request|call rate .. large|high|over|above, reduce .. request rate, complexity budget, enhance your calm
		too frequent*|quickly|often|rapidly, ` + calls + `|going|sending .. too fast, doing that too much
		send* too fast, freq|frequency .. out of limit, frequency over limit, trigger* .. rate|frequency limit, wait .. before .. another|next|more|new ` + calls + `, error code 1015
		wait .. between ` + calls + `, request speed .. limit, flow control|limit .. exceeded|limit, too many .. short time|period|amount
		^|youre|are|is|going too fast $, called|requested|sent|tried .. too many times, limit* how often, excessive .. ` + calls + `, too much traffic, back off $, ` + calls + ` .. too close
		` + calls + ` .. faster than, youre|are posting|sending|requesting|calling|polling|asking too much, space out .. ` + calls + `, minimum .. between ` + calls + `
		频 繁, 限 流, 并 发 .. 超|过|限, 过 快, 太 快, 流 控, 频 率 .. 超|过|限`),
		unless: anyOf(`tax|interest|exchange|sample|sampling|frame|bit|discount|shipping|hourly|requested|speaking|learning|refresh rate, frequency penalty, exceed* .. range, must be .. integer|number|boolean|between`)},

	{name: "allowance spent", typ: tool.Quota, mayBeBrief: true, plain: true, code: anyOf(`^ quota $, ^ plan|quota limit|limited $`), says: anyOf(`
		quota|quotas|allowance|allotment .. ` + spent + `|used|full, ` + passed + ` .. quota|quotas|allowance|allotment|allocation, overquota, run over your
		daily|monthly|weekly|yearly|annual .. limit|limits|cap|usage .. ` + spent + `
		exceeded|reached|hit|exhausted|over|used .. daily|monthly|weekly|yearly|annual, daily|monthly .. over limit, daily|monthly .. exceeded|reached|exhausted
		free|trial .. ` + calls + `|tier|usage .. ` + spent + `|used, key|account limit ` + spent + `, total ` + calls + ` limit ` + spent + `
		allowed|allotted number of ` + calls + ` .. ` + spent + `, storage|bandwidth limit ` + spent + `
		used .. all .. ` + calls + `|free, daily|monthly threshold, insufficient space, trial .. expired|ended|finished, plan allows .. ` + calls + `, pay as you go limit
		` + passed + ` .. limit|maximum .. your|free .. plan|tier, number of .. allowed .. your .. plan|tier
		` + passed + ` .. included|allotted|allocated|purchased|prepaid .. ` + units + `
		consumed|spent|exhausted .. all|your .. ` + units + `, used all|up .. ` + units + `, trial is|has over, increase .. quota .. membership|plan`),
		unless: anyOf(`mailbox|recipient|recipients .. quota, file size limit`)},

	{name: "limit on the key", typ: tool.Quota, under: status(401, 402), says: anyOf(`limit .. ` + spent)},

	{name: "too many requests", typ: tool.RateLimit, plain: true, code: anyOf(`^ 429 $`), says: anyOf(`
		too many|much .. ` + calls + `|attempts|tries|connections|concurrent*|parallel|simultaneous|traffic|visits, status|http|code|error 429
		` + calls + ` .. limit|limits .. ` + spent + `, ` + calls + ` limited|exceeded, ` + calls + ` .. have exceeded .. limit, only .. concurrent|simultaneous|parallel ` + calls + `, ` + passed + ` .. ` + calls + ` limit|limits
		` + passed + ` .. number|amount of .. ` + calls + `, over limit .. second|minute|hour, ` + calls + ` limit .. per second|minute|hour
		` + calls + `|tokens|times per|a|an|every .. second|seconds|sec|minute|minutes|min|hour|day|month
		max|maximum .. concurrent|simultaneous|parallel .. ` + calls + `|sessions|connections|jobs|tasks|browsers|runs, login|failed attempts .. ` + spent + `
		secondly|minutely|hourly .. limit, resource exhausted, resource has been exhausted, abuse detection`),
		unless: anyOf(badArgument + `, batch|bulk, too many .. in|for|per .. request|query, too many results|rows|records|items|values|fields, too many request|query parameters|params|headers|terms|arguments
		^ request|query exceed* .. max|maximum, query|request parameter|param, larger than max, sqlstate, database|unavailable .. connections, high load, no capacity`)},

	{name: "nothing left", typ: tool.Quota, mayBeBrief: true, plain: true, says: anyOf(`
		no|zero|0|insufficient .. ` + units + ` left|remaining, no remaining .. ` + units + `, run|ran out of .. ` + units + `, purchase|buy more|additional, purchase|buy .. credits
		limit .. ` + spent + ` .. your|current|free plan|subscription|tier|package, ` + passed + ` .. free|plan|plans|tier|subscription .. limit|limits|allowance`),
		unless: anyOf(`size|length limit, this|current window`)},

	{name: "limit over a window", typ: tool.RateLimit, under: below500, general: true, says: anyOf(spent + `, only .. allowed|permitted`),
		with:   anyOf(`per second|sec|s|minute|min|hour|day|week|month, this|current minute|hour|week|month, for today, minute|hour|day window`),
		unless: anyOf(badArgument + `, date|dates|range|price|amount|duration|supported`)},

	{name: "dead key", typ: tool.Auth, plain: true, says: anyOf(`
		` + dead + `|no .. ` + keyKind + ` key|token|secret, ` + dead + ` ` + keyWord + `, ` + dead + `|no .. apikey|appid|credentials
		` + keyKind + ` key|token|secret .. ` + dead + `|required|mandatory|empty, ` + keyWord + ` .. invalid|incorrect|expired|revoked|missing
		` + keyKind + ` key|token .. not|doesnt .. valid|found|provided|recognized|decrypted|registered|authorized|exist|active|set, apikey|credentials .. not .. valid|found|provided
		security|server|access token .. request .. invalid, unrecognized client, valid .. api|access key|token, valid apikey|credentials, requires|provide|specify|supply|check .. api key
		not|unable|cannot .. validate|verify|find .. credentials|apikey, not|unable|cannot .. validate|verify|find .. api key, please log|sign in, please login, need to log|sign in
		authentication|auth|authorization|login .. failed|failure|required|error|unsuccessful, failed|unable|not .. authenticate|authenticated, authenticate failed
		unauthenticated, not authed, not|be logged|signed in, not login, re login, invalid .. authorization header, not match .. api key, invalid client|grant|login|session $, invalid client id, invalid session id, session .. expired
		status|http|code|error 401, 401 unauthorized, incorrect|invalid|wrong .. username|email|login|user .. password, username|email .. password .. incorrect|invalid|wrong
		authorization header .. ` + dead + `|badly|required, active access token must, jwt .. wrong, api key .. not correct, api key .. blank|null
		log|sign in failed, bad auth|login, badauth, service key .. not registered, ` + keyKind + ` key|token .. no longer valid|active, key .. not authorized
		api|access|auth|bearer key|token .. not|cannot|couldnt .. accepted|available|associated|enabled|given|supplied|present|specified|correct|verified|validated|decoded|recognised
		api|access|auth|bearer key|token .. rejected|unauthorized|mismatch, credentials .. rejected|wrong|required|mismatch, credentials .. not .. match|correct|accepted|verified|recognized
		bad|missing|no|malformed|invalid .. authentication|authorization|auth header, authentication|auth header .. ` + dead + `|required, authorization header .. not|must
		missing|no|invalid|malformed bearer, not|dont|cannot|cant .. recognize|recognise|accept|parse|know .. api|access|auth key|token, ^ sign|log in to
		not|cannot|cant .. account|user .. that|this|your key|token, ^ wrong|incorrect password $, ^ invalid|wrong|incorrect passphrase $, log|sign in again, login again, reauthenticate|reauthorize|reauthentication, re authenticate|authorize, must .. log|sign in, must authenticate
		no user|account .. api|access key|token, unable|failed|not|cannot|error .. decode|decoding|decrypt|parse|parsing|verify|verifying|validate|validating .. jwt, jwt .. malformed
		鉴|认|授 权|证 失 败, 签 名 .. 错|失|无|不, key .. 错|无 误|效, 密|令 钥|牌 .. 错|无|过|不, 无 效 .. 密|令 钥|牌, 无|合|非 效|法 .. token, token .. 过|失|无 期|效, 未 登|授 录|权`),
		unless: anyOf(`page|pagination|continuation|next|sync token, checkout|upload|payment|browser session, card|payment|transaction authorization
		authorization .. captur*|code, password authentication, upstream .. status, key id is required, ^ database|redis|smtp
		authenticate with|to .. backend|database|storage|upstream, session not found, authentication|auth|authorization service|server .. unavailable|down|error
		invalid authentication|auth method|type|mode|state, download|upload access key, key|token|secret name|label, key|token with id, internal service`)},

	{name: "plan needed", typ: tool.Quota, plain: true, under: notRetried, says: anyOf(`
		premium|paid .. endpoint|feature, subscription|plan .. expired|ended|lapsed|inactive|needed|required|restricted
		requires|need|needs .. paid|premium|pro|business|enterprise .. plan|subscription|account, no active subscription|plan
		only available .. paid|premium, ^ paid only $, not .. available|included|supported .. your|current|free .. plan|tier
		your|current .. plan|subscription does|doesnt .. support|include|allow|permit, upgrade your|the plan|subscription, upgrade to .. pro|premium|paid
		add|requires|need .. credit card .. continue|file|use, have an active subscription|plan, free plan|tier only allows|supports|includes, upgrade to add|create|continue|get
		not available on|in|for|under .. plan|tier|subscription, plan upgrade required, upgrade your .. account, available .. paid|premium plan|plans|users|subscribers|customers`),
		unless: anyOf(badArgument + `, plan|subscription id, already inactive|expired|ended, update|cancel|pause|resume .. subscription`)},

	{name: rateLimitNamed, typ: tool.RateLimit, under: status(200, 403, 503), says: anyOf(`rate limit|limits, ratelimit`), unless: anyOf(badArgument + `, permission*|scope*|found`)},
	{name: "limit reached", typ: tool.Quota, mayBeBrief: true, under: status(200, 403), says: anyOf(`^ limit ` + spent + `, api|total|your limit .. ` + spent + `, ` + passed + ` your|its .. limit`)},
	{name: "limit reached", typ: tool.Quota, mayBeBrief: true, under: status(403), says: anyOf(`limit|usage|cap ` + spent + ` $, reached|exceeded|hit .. limit|maximum|max of|for|number`),
		unless: anyOf(`login|password|attempts|size|length|characters`)},

	{name: "dead token", typ: tool.Auth, under: status(200, 400, 403, 406, 422, 498, 499, 500), general: true, says: anyOf(`
		invalid|expired|revoked|bad|missing|wrong|incorrect token|key $, invalid user key, token .. expired|revoked|deactivated, ^|the|this|your token .. invalid|required $
		^ expired|invalid token|signature exception|error, incomplete signature, invalid nonce, wrong user key, error .. wrong key, ^|the|your key|token .. not valid|exist $
		invalid or expired token, token .. no longer valid, no token provided|found, invalid token signature, ^|the|your key .. invalid|expired|revoked $, provided key|token .. invalid
		signature does not match, signature .. invalid|mismatch|expired|failed, ^ invalidtoken $, ^|the|your token not found $, invalid signature|sign, signature .. not valid`), unless: anyOf(otherTokenWords + `, token name|label`)},

	{name: "fault in a token", typ: tool.Auth, under: status(400, 403, 406, 422), general: true, says: anyOf(`
		token, jwt, bearer, apikey, credentials, authentication, ^|the|your|this|that|supplied|provided|given|user|account|license|api key, ^|your|login session`),
		beside: anyOf(dead + `|rejected|rotated|regenerated|stale|outdated|blacklisted|tampered|cancelled|canceled|expiry|mismatch|empty|unauthorized, inválid*|invalido|invalide|expirado|expiré|vencido|ungültig*|abgelaufen, no longer, no good, too old, ran|run out $, lapsed, no token, no user|account, timed out, only valid, provide|supply|pass|need|requires .. valid
		not|cannot|couldnt|isnt|doesnt .. valid|verified|validated|decoded|decrypted|parsed|authenticated|recognized|recognised|accepted|provided|configured|match|active|right|correct|ok|known|belong
		token|key does|doesnt .. exist, ^ .. token not found, problem|issue with, ^ token error $, unable|failed|not|cannot|couldnt|error .. verify|verifying|validate|validating|decode|decoding|decrypt, token verification|validation failed|error`),
		unless: anyOf(otherTokenWords + `, invalid value|field|type, unexpected|illegal|unrecognized token, near|line|expression|sql|query|filter|field|property|column|attribute|object|map|tag|label|sort|partition|primary|foreign|idempotency|encryption|public
		key name|label|id, token address|id|symbol|pair|amount|count|limit|name|validity|type|contract|account, mint|swap|chain|liquidity, authentication method|type|mode|state|provider|service, checkout|upload|browser|mcp session, session id, session is inactive`)},

	{name: "account closed", typ: tool.Auth, under: notRetried, general: true, says: anyOf(`
		^|your|this account|organization|workspace|application|app .. suspended|deactivated|disabled|inactive|banned|terminated|locked|blocked
		ip .. banned|blocked|restricted, not .. whitelist*|allowlist*, ip .. not allowed, ^ inactive|suspended|disabled account|user $, your|users account is not active
		your|this account .. pending approval|review|activation, your|this account .. not .. activated|approved|verified, account .. has been barred`)},

	{name: noPermission, typ: tool.Auth, under: status(200, 400, 403, 405, 406, 422), general: true, code: anyOf(`forbidden, ^ auth $, no permission`), unless: anyOf(`duplicate content, already exists`), says: anyOf(`
		unauthorized|unauthorised, not authorized|authorised|entitled, access|permission|request|operation denied, ^ forbidden $
		missing|insufficient|invalid|required .. scope|scopes|permission|permissions|privileges, not|dont|doesnt have .. permission*
		^ not permitted $, requires .. privileges|permission*|scope|scopes, authorization .. denied, not allowed token type, not accessible by
		you|account|key|token .. not|dont|doesnt have access to|$, not allowed to access, ^ no access|permission|permissions, 无|有 权 限, 权 限 不 足`)},

	{name: "contention", typ: tool.Transient, under: notAuth, code: anyOf(`^ aborted $`), says: anyOf(`
		lock .. timeout|timed|contention, deadlock*, unable|failed|not .. acquire|obtain .. lock, unable to lock, too much contention
		concurrent modification|update|updates|write|transaction, another .. request|operation|process .. progress|processing|running
		currently|server|resource .. locked, ongoing operation, prior request not complete, transaction conflict, serialization failure
		used|use by another ` + work + `, conflict occurred while saving, database is locked, could not serialize access, resource .. busy, operation .. already in progress, is|are being updated|modified|provisioned`),
		unless: anyOf(`locked by .. policy|owner|admin*`)},

	{name: "busy", typ: tool.Transient, under: status(200, 400, 403, 405, 406, 409, 412, 422, 423, 424, 428), general: true, says: anyOf(`
		is|are|was|currently|still busy, ^ .. busy $, ^ busy, in progress, inprogress, in process $, under processing, in flight, queue .. full, optimistic lock*, is|are ongoing|underway|undergoing, in the middle of, contention, race condition, mutex, transient|transitional|intermediate state
		is|are ` + unsettled + `, currently|still *ing, is|are|currently|still being *ed|*ilt|written, while .. ` + unsettled + `, while .. state .. ` + unsettled + `|powering|pending
		in ` + unsettled + `|pending state|status, in .. state ` + unsettled + `|pending|maintenance $, state|status is ` + unsettled + `, current state|status .. ` + unsettled + `, pending update|create, not .. stable|idle|steady state
		another|other|previous|prior|earlier|conflicting|concurrent .. ` + work + ` .. running|pending|active|executing|performed|finished|completed
		another ` + work + `|user|client|session is *ing, someone else is *ing, handling|processing|held|locked|blocked|updated|modified|conflict|conflicts .. another|other|previous ` + work + `
		^ already running|executing, is|are already processing|running|executing|syncing|building, ` + work + ` .. already running|executing|queued|pending, ` + work + ` is running|executing|happening|pending|processing, ` + work + ` pending $, is running .. ` + work + `
		while|because|until .. ` + work + ` .. running|active|pending|executing, has|have|is|are|to .. pending|ongoing|running|conflicting|unfinished|outstanding|concurrent ` + work + `
		already .. active ` + work + `, ^ pending ` + work + `, conflicting ` + work + `, ^ concurrent .. exception|error, one ` + work + ` .. .. at .. time|once, operation conflict $, conflict* with .. pending|running|ongoing, open|opened|edited in|by another
		wait .. until|for .. ` + done + `, retry|again .. after|once|when .. ` + done + `, currently in use .. again, ^ retryable error, ^ please retry the|your request|operation|transaction $
		not ready $, not ready for|yet, not yet .. available|` + done + `|processed, not .. finished|processed|available|running|provisioned yet, not|hasnt finished *ing
		temporarily locked, locked .. another|someone|while, locked for .. update|*ing|maintenance, lock|lease .. held|conflict|acquisition|busy|released, holds|holding .. lock|lease
		cannot|cant|couldnt|not|failed .. acquire|obtain|get .. lock|lease, could not lock, changed during the request, concurrency|write conflict
		modified|updated|changed|accessed .. concurrently|simultaneously, concurrent|simultaneous .. access|change|changes|edit|edits|modifications|writes|operation|operations, 正 在 .. 中, 处|进 理|行 中`),
		unless: anyOf(badArgument + `, not|no|to|from .. in progress, transition|transitions, one of, free busy, slot|calendar|attendee|room .. busy, server|servers|service|system .. busy
		currently|still using|missing|existing|referencing|pointing|following|containing|having|holding|depending|linking|sharing|nothing|something, being used|referenced|shared $, being used|referenced|shared by|in|as
		permission*|scope*|authoriz*, access denied, latest|current version, account|user .. locked, locked by .. policy|owner|admin*, delete|remove|stop|cancel|discard|detach .. first`)},

	{name: "busy", typ: tool.Transient, under: status(409), says: anyOf(`server|service|system|device .. busy`)},
	{name: "locked", typ: tool.Transient, under: status(400, 409, 422), general: true, code: anyOf(`^ locked $`), says: anyOf(`
		file|object|record|row|table|entity|index|state|workspace|instance|vm|volume|disk|cluster|item .. locked
		repository|database|document|zone|environment|stack|site|node|machine|device|collection|bucket|dataset .. locked`), unless: lockedForGood},
	{name: "locked", typ: tool.Transient, under: status(409), says: anyOf(`locked`), unless: lockedForGood},
	{name: "not ready", typ: tool.Transient, under: status(404), says: anyOf(`still being processed|generated|prepared|built|created, is|are still processing|generating|building, not ready|finished yet`)},
	{name: "locked for good", typ: tool.InvalidRequest, under: status(423), says: lockedForGood},

	{name: "asked to wait", typ: tool.RateLimit, under: status(200, 400, 403, 405, 406, 412, 422), general: true, says: anyOf(`
		try|retry .. in|after .. ` + moment + `, wait .. ` + moment + `, wait .. before *ing .. again|another|more, wait .. before trying|retrying|sending|requesting|making, ^ please wait $
		once per|every|a|an .. ` + moment + `, limit|limited|allowed|max|maximum|only|exceed* .. per|every .. ` + moment + `, can|may only .. after|in .. ` + moment + `, cannot|cant .. again for|in|within .. ` + moment + `
		more than .. per|every|in|within .. ` + moment + `, too many .. per|in|within .. ` + moment + `, too many .. recently, lot|lots of ` + calls + `, too many write|writes|read|reads|updates|operations
		more ` + calls + ` than .. allowed|permitted, fewer ` + calls + `, number of ` + calls + ` .. exceed*, api limit .. ` + spent + `, hourly .. cap|allowance
		frequency|volume .. too high, frequency .. limited, reduce|lower .. frequency|rate, faster than .. allowed|permitted, high usage|volume
		cooldown|cooloff, cool|cooling down|off, too soon, temporarily blocked|banned|limited|restricted, temporary lockout|ban|block, you have been limited`),
		unless: anyOf(badArgument + `, invalid|bad .. wait|cooldown|retry, date|expiry|expiration|start .. too soon, from now, batch|bulk, sample|frame|bit rate
		server|servers|service|system .. unavailable|busy|down, overloaded, maintenance, timed out, timeout, internal|unexpected error`)},
	{name: "limit for now", typ: tool.RateLimit, under: status(200, 400, 403, 422), general: true, says: anyOf(`too many, limit .. ` + spent + `, ` + passed + ` .. limit`),
		with: anyOf(`try|retry .. later|shortly|soon|moment|while, try|retry .. some time, please wait, ^ wait`)},

	{name: "timeout", typ: tool.Transient, under: notAuth, general: true, code: anyOf(`timeout $, timeout error|exception, etimedout|econnreset`), says: anyOf(`
		timed out, connection reset|refused, deadline exceeded, gateway|request|read|connection|upstream|execution|query|statement timeout $, ^ timeout $, read timeout error, ^ timeout on|while|after|waiting, timeout exceeded|occurred|reached`),
		unless: anyOf(badArgument + `, invalid|bad .. timeout, timeout .. max|maximum, webhook|callback|url .. timed out`)},

	{name: "outage", typ: tool.Server, under: status(200, 400, 403, 409, 424, 429, 498), general: true, code: anyOf(`^ 32603|internal|unavailable $, maxlag, ^ internal server|service error, down $`), says: anyOf(`
		overloaded, circuit breaking, server|servers|service|system|backend|engine .. unavailable|busy|down
		temporarily unavailable, ^ service not available $, not .. responding, ^ maintenance $, under|for|scheduled maintenance, maintenance mode, over|at capacity, bad gateway, 繁 忙
		tier|model|server capacity exceeded, experiencing high|heavy traffic|load|demand`),
		unless: anyOf(badArgument + `, region|country|location|address, slow down`)},

	{name: "server fault", typ: tool.Server, under: status(200), says: anyOf(`
		internal|server|backend|database|upstream|fatal|unexpected|unknown|system error|failure|exception, upstream|database .. failed, something went wrong, 系|内 统|部 错|异 误|常`),
		code: anyOf(`^ soap|soapenv|env|s .. server|receiver $`), unless: anyOf(badArgument)},

	{name: "try again later", typ: tool.Transient, under: status(200, 400, 405, 409, 412, 422, 423, 424), general: true, code: anyOf(`^ 423 locked $`), says: anyOf(`
		try|retry .. later|shortly|soon|moment, temporary|transient error|failure|problem|issue, not ready yet, not yet ready`),
		unless: anyOf(`try a later`)},

	// Under a 409, less is enough: most conflicts that mention time pass with it.
	{name: "conflict for now", typ: tool.Transient, under: status(409), says: anyOf(`
		please wait, wait .. ` + moment + `, try|retry .. in|after .. ` + moment + `|while|bit, retry $, please try again $, temporarily, at this time, at the moment, right now
		generation|processing .. pending, ` + work + `|command has|is not finished|completed, checked out .. another|someone`),
		unless: anyOf(`exists|taken|used|duplicate, refresh|reload|fetch|review|latest|version|etag|different|unique`)},

	{name: "caller's fault", typ: tool.InvalidRequest, under: status(500), code: anyOf(`
		^ soap|soapenv|env|s|ns .. client|sender $, ^ client|sender $, ^ 32700|32600|32601|32602 $
		validation error|failed|exception, invalid argument|parameter|param|input`),
		says: anyOf(`^ missing required parameter|param|field, ^ invalid parameter|parameters|argument`)},

	{name: "not about access", typ: tool.InvalidRequest, under: status(403), says: anyOf(`
		duplicate, already exists, missing required parameter|param|field, validation error|failed, invalid argument|parameter|param|input`),
		unless: anyOf(`key|token|signature|csrf`)},

	{name: "impossible action", typ: tool.InvalidRequest, under: status(403), says: anyOf(`
		cannot|cant ` + changes + `, can|may not ` + changes + `, cannot|cant be ` + changed + `, can|may not be ` + changed + `
		is|was|been archived|protected|immutable|closed|merged, issue|thread|conversation|discussion|branch is locked, is not empty, is|are read only, is|are already, protected branch|tag
		not retryable|editable|deletable|removable|modifiable|cancelable|cancellable|mergeable|refundable, delete|deletion|termination protected|protection
		index|repository|database|table|volume|file|folder|resource .. read only`),
		unless: anyOf(`key|token|credential*|permission*|scope*|privilege*|role|rights|access|admin*|owner*|auth|authoriz*|authoris*|unauthor*|authenticat*|policy|plan|denied, only .. can|may, members|users|guests cannot|cant|can|may, account is|was|has`)},
}

// otherTokenWords name tokens that are no credential.
const otherTokenWords = `page|pagination|continuation|cursor|next|sync|syntax|parse|position|json|device|registration|push|card|payment|captcha|recaptcha|reset|invite|invitation|confirmation|csrf|ssh|webhook|lock|resume|reply|purchase|share|unsubscribe|factor|otp|mfa, token in|out is, verification token|code|key`

// lockedForGood tells of a lock that no wait lifts.
var lockedForGood = anyOf(`archived|policy|retention|permanently|admin*|owner|unlock|protected|protection|immutable|closed|finalized|approved|published, legal hold, read only, remove the lock
	issue|thread|conversation|discussion|topic|period|account|user is|was|has .. locked`)

// soundsGood keeps news of a key or a limit from passing for a failure.
var soundsGood = anyOf(`successfully, partial|partially|queued|warning, key|token deleted|revoked|created|updated $, 成 功
	approaching|nearing|almost, reached|used 50|75|80|85|90|95 of`)

// lacksPermission is said of a key that works, but not for this.
var lacksPermission = anyOf(`scope|scopes|permission|permissions|privilege|privileges, not allowed|permitted|authorized|authorised to|for, not accessible by`)

// status matches the statuses given, where 200 stands for any 2xx.
func status(list ...int) func(int) bool {
	return func(s int) bool { return slices.Contains(list, s) }
}

func below500(s int) bool   { return s < 500 }
func notRetried(s int) bool { return s < 500 && s != 429 }
func notAuth(s int) bool    { return byStatus[s] != tool.Auth }
