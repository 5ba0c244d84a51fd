package endpoint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/provider/internal/sendable"
)

// maxWait keeps an absurd wait from overflowing a duration.
const maxWait = 24 * time.Hour

const badFit = "cannot fit the conversation to its chat template; check the server's template options"

// Hosts share no codes for these causes, so they are known by their words.
var (
	outOfCredit  = regexp.MustCompile(`insufficient_quota|credit_balance_exhausted|credit balance is too low|billing_error|_spend_limit_(exceeded|reached)|organization_usage_limit_exceeded|"quotaId":\s*"[^"]*PerDay`)
	rateLimit    = regexp.MustCompile(`(?i)rate.limit|too many requests|tokens per min`)
	roleOrder    = regexp.MustCompile(`(?i)roles must alternate|unexpected role|successive user or assistant|tool call ids? .*length (of )?9`)
	badTemplate  = regexp.MustCompile(`(?i)jinja|chat template`)
	unknownModel = regexp.MustCompile(`(?i)model_not_found|\bmodels?\b.*(not found|not exist)|(unknown|invalid|no such|not a valid) model|^model: .*not_found_error`)
	badKey       = regexp.MustCompile(`(?i)invalid_api_key|authentication_error|api key not valid`)
	badRequest   = regexp.MustCompile(`invalid_request_error|permission_error|not_found_error|content_filter|_policy|invalid_prompt|data_residency|\bflagged\b`)
	aboutKey     = regexp.MustCompile(`(?i)key|auth|token|credential|permission|forbidden|denied`)
	aboutContent = regexp.MustCompile(`(?i)\bflagged\b|moderation|guardrail|content.(filter|policy)`)
	aboutPath    = regexp.MustCompile(`(?i)not.found|\b(ur[li]|path|route|method|post|endpoint)\b`)
	wrongPath    = regexp.MustCompile(`(?i)unexpected endpoint`)
	badImage     = regexp.MustCompile(`(?i)\bimages?\b|image_|_image`)
	filtered     = regexp.MustCompile(`(?i)\bflagged\b|moderation|guardrail.?intervened|(blocked|violated) .{0,20}guardrail|content.(management.)?(filter|policy)|invalid_prompt|(usage|cyber|bio).polic|ResponsibleAIPolicy|content exists risk|data_inspection_failed|prohibited_content`)
	noVision     = regexp.MustCompile(`(?i)image input is not supported|required for image input|not support (multimodal|images?\b|vision)|unknown variant .image_url`)
	brokenImage  = regexp.MustCompile(`(?i)failed to (load|decode|process) image|image: unknown format`)
	manyImages   = regexp.MustCompile(`(?i)many-images? requests|too much media|too many images`)
	manyBytes    = regexp.MustCompile(`(?i)payload size exceeds the limit`)
	noFiles      = regexp.MustCompile(`(?i)part type: file|unsupported content\[\]\.type|unknown variant .(input_)?file|support (file|pdf|document) input`)
	badPDF       = regexp.MustCompile(`(?i)\b(pdfs?|files?|documents?)\b|\b(file|document)_|_file\b|content.(part|type)|RequestContent|invalid message format`)
)

// overflow has each host's words for a request that does not fit.
var overflow = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`context_length_exceeded|exceeds the context window|maximum context length`,                            // OpenAI, vLLM, Mistral
	`prompt is too long|request_too_large|exceed context limit`,                                            // Anthropic
	`input token count.*exceeds the maximum`,                                                               // Gemini
	`exceeds the available context size|exceed_context_size_error|context size has been exceeded`,          // llama.cpp
	`is longer than the context length|input length exceeds the context length|prompt too long`,            // Ollama
	`greater than the context length|context length of only|reached context length|cannot truncate prompt`, // LM Studio
	`input is too long`,                 // Bedrock
	`reduce the length of the messages`, // Groq
	`maximum prompt length is`,          // xAI
	`longer than the model.{0,6}s context length|tokens \+ .max_new_tokens. must be`,            // Together
	`context window exceeds limit|exceeded model token limit|prompt token count of \d+ exceeds`, // MiniMax, Kimi, Copilot
}, "|"))

// complaint is what a host said about a failure.
type complaint struct {
	status int // 0 if it gave none
	header http.Header
	fields gjson.Result
	raw    string
	text   string
	// worded says that the text is a message of the API's, not a whole body.
	worded bool
}

// reportsError says whether a frame or a body is an error in place of a reply.
func reportsError(body gjson.Result) bool {
	if body.IsArray() {
		body = body.Get("0")
	}
	return body.Get("error").Type != gjson.Null || body.Get("object").Str == "error"
}

func readComplaint(status int, header http.Header, body []byte) complaint {
	c := complaint{status: status, header: header, raw: string(body), text: string(body)}
	if !json.Valid(body) {
		return c
	}
	c.fields = gjson.ParseBytes(body)
	// Such a status says nothing of the cause, just as in a stream. LM Studio
	// gives it for a wrong path too.
	if status/100 == 2 && reportsError(c.fields) && !wrongPath.Match(body) {
		c.status = 0
	}
	if c.fields.IsArray() {
		c.fields = c.fields.Get("0")
	}
	if inner := c.fields.Get("error"); inner.Type != gjson.Null {
		c.fields = inner
	}
	c.text = cmp.Or(c.fields.Get("message").Str, c.fields.Get("detail").Str, c.fields.Str, c.text)
	c.worded = c.text != c.raw
	// OpenRouter's own message says only that the host behind it failed.
	if quoted := c.fields.Get("metadata.raw").Str; quoted != "" {
		c.text += ": " + quoted
	}
	if code := int(c.fields.Get("code").Int()); status < 300 && code >= 400 && code < 600 {
		c.status = code
	}
	return c
}

// Refusal returns the error for an HTTP response that is not a reply.
func (e *Endpoint) Refusal(status int, header http.Header, body []byte) error {
	return e.explain(readComplaint(status, header, body))
}

// StreamError returns the error for a frame that reports one inside a stream.
func (e *Endpoint) StreamError(frame []byte) error {
	return e.explain(readComplaint(0, nil, frame))
}

func (e *Endpoint) explain(c complaint) error {
	found := e.diagnose(c)
	// The same request can never fit, whatever the host advises.
	if hint, err := strconv.ParseBool(c.header.Get("X-Should-Retry")); err == nil && found.kind == nil {
		found.passing = hint
	}
	if c.status != 0 {
		found.cause += fmt.Sprintf(" (HTTP %d)", c.status)
	}
	if strings.TrimSpace(c.text) != "" {
		found.cause += ": " + c.text
	}
	err := e.Fatalf("%s", found.cause)
	if found.kind != nil {
		err = &kindError{error: err, kind: found.kind}
	}
	if found.suspects != nil {
		err = &mediaError{error: err, suspects: found.suspects}
	}
	if found.credit || found.setting == settingKey {
		err = &kindError{error: err, kind: sendable.ErrAccount}
	}
	if found.setting != "" {
		err = mend(found.setting, err)
	}
	if c.limitsRate() {
		err = &rateError{err}
	}
	if found.passing {
		return &steerway.RetryError{Err: err, After: c.wait()}
	}
	return err
}

type diagnosis struct {
	cause   string
	passing bool
	setting string
	kind    error
	// credit says that the account has run out of it.
	credit bool
	// suspects, unless nil, picks the parts whose leaving out may mend it.
	suspects func(event.Part) bool
}

func (e *Endpoint) diagnose(c complaint) diagnosis {
	switch {
	case c.status/100 == 3:
		// A redirect repeats the base URL's query, which may be a secret.
		location, _, _ := strings.Cut(c.header.Get("Location"), "?")
		return diagnosis{setting: settingBaseURL, cause: fmt.Sprintf("redirects to %q, which is not followed; if that is right, make it the base URL", location)}
	// A whole reply may hold any of the words below.
	case c.status/100 == 2 && c.fields.Get("[choices,content,output].0").IsArray():
		return e.noStream()
	case c.status == http.StatusPaymentRequired, outOfCredit.MatchString(c.raw):
		return diagnosis{credit: true, cause: "is out of credit or quota; check the account", passing: c.status == http.StatusPaymentRequired && c.wait() > 0}
	case c.limitsRate():
		return diagnosis{cause: "is limiting the rate of requests", passing: true}
	case c.status == http.StatusUnauthorized, c.status == http.StatusForbidden && c.mayConcern(aboutKey) && !aboutContent.MatchString(c.text), badKey.MatchString(c.raw):
		if e.key == "" {
			return diagnosis{setting: settingKey, cause: "refused a request without an API key; set " + cmp.Or(e.vendor.KeyVariable, "one")}
		}
		return diagnosis{setting: settingKey, cause: "refused the API key; check it and what it may use"}
	// A compaction mends these two as well, since a summary has no images or PDFs.
	case manyImages.MatchString(c.text):
		return diagnosis{kind: steerway.ErrOverflow, suspects: event.Part.IsMedia, cause: "cannot take so many images in one request"}
	case c.status == http.StatusRequestEntityTooLarge, manyBytes.MatchString(c.text):
		return diagnosis{kind: steerway.ErrOverflow, suspects: event.Part.IsMedia, cause: "cannot take a request of so many bytes"}
	case overflow.MatchString(c.raw):
		return diagnosis{kind: steerway.ErrOverflow, cause: "cannot fit the request in its context window" + e.adviceForOwnHost()}
	case c.refusesContent():
		return diagnosis{kind: steerway.ErrContentRefused, cause: "refused the content; reword the request, or use another model"}
	case roleOrder.MatchString(c.text):
		return diagnosis{kind: ErrRoleOrder, cause: badFit}
	case c.status/100 == 5 && badTemplate.MatchString(c.text):
		return diagnosis{cause: badFit}
	case noFiles.MatchString(c.text):
		return diagnosis{suspects: event.Part.IsPDF, cause: noPDFs}
	case noVision.MatchString(c.text):
		return diagnosis{suspects: event.Part.IsMedia, cause: "cannot read images"}
	case brokenImage.MatchString(c.text):
		return diagnosis{suspects: event.Part.IsMedia, cause: "cannot read an image"}
	case c.status/100 == 5, c.status == http.StatusRequestTimeout, c.status == http.StatusConflict:
		return diagnosis{cause: "failed", passing: true}
	case unknownModel.MatchString(c.text + " " + c.fields.Get("code").Str + " " + c.fields.Get("type").Str):
		return diagnosis{setting: settingModel, cause: "is unknown to that host; check the model's name"}
	case c.status/100 != 2 && !c.concernsTools() && badImage.MatchString(c.fields.Get("message").Str+" "+c.fields.Str+" "+c.fields.Get("code").Str):
		return diagnosis{suspects: event.Part.IsMedia, cause: "refused the request"}
	case c.status == http.StatusNotFound && c.mayConcern(aboutPath), c.status == http.StatusMethodNotAllowed, c.status/100 == 2:
		return e.noStream()
	case c.status == 0 && !badRequest.MatchString(c.raw):
		return diagnosis{cause: "failed during its reply", passing: true}
	case !c.concernsTools() && badPDF.MatchString(c.text+" "+c.fields.Get("[code,param]").Raw):
		return diagnosis{suspects: event.Part.IsPDF, cause: "refused the request"}
	default:
		return diagnosis{cause: "refused the request"}
	}
}

func (e *Endpoint) noStream() diagnosis {
	if !strings.Contains(e.base.Path, "/v1") {
		return diagnosis{setting: settingBaseURL, cause: "has no streaming API there; check the base URL, which for most hosts ends in /v1"}
	}
	return diagnosis{setting: settingBaseURL, cause: "has no streaming API there; check the model's name, and that the base URL stops at the API's root, such as /v1"}
}

// mayConcern is false if the host's own message is about something else. Hosts
// use 403 and 404 for many causes.
func (c complaint) mayConcern(subject *regexp.Regexp) bool {
	return !c.worded || subject.MatchString(c.text)
}

// refusesContent goes by the words, but not where the status shows another cause, such as
// a moderation service that is down, or where they may be from a tool's name.
func (c complaint) refusesContent() bool {
	plausible := c.status == 0 || c.status/100 == 4 && c.status != http.StatusNotFound && c.status != http.StatusRequestTimeout
	words := c.text + " " + c.fields.Get("[code,type,innererror.code]").Raw
	return plausible && filtered.MatchString(words) && !c.concernsTools()
}

// concernsTools is true of a refusal that may quote any word from a tool's name or schema.
func (c complaint) concernsTools() bool {
	return toolPosition.MatchString(c.text) || strings.Contains(c.text, "schema")
}

// limitsRate goes by the words where the status could also mean an overflow:
// some hosts answer 413 to too many tokens in a minute.
func (c complaint) limitsRate() bool {
	return c.status == http.StatusTooManyRequests ||
		(c.status == 0 || c.status == http.StatusRequestEntityTooLarge) && rateLimit.MatchString(c.raw)
}

// wait returns how long the host asked to be left alone, or 0.
func (c complaint) wait() time.Duration {
	after := c.header.Get("Retry-After")
	var untilDate time.Duration
	if date, err := http.ParseTime(after); err == nil {
		untilDate = min(max(time.Until(date), 0), maxWait)
	}
	inBody := strings.TrimSuffix(c.fields.Get("details.#.retryDelay|0").Str, "s")
	return cmp.Or(
		duration(c.header.Get("Retry-After-Ms"), time.Millisecond),
		duration(after, time.Second),
		untilDate,
		duration(inBody, time.Second),
	)
}

func duration(number string, unit time.Duration) time.Duration {
	if n, err := strconv.ParseFloat(number, 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(unit), float64(maxWait)))
	}
	return 0
}
