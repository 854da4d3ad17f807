// Package download fetches files over HTTP into a cache that is addressed by SHA-256.
package download

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"
)

// Errors to be tested with [errors.Is].
var (
	ErrOffline  = errors.New("not in the cache, and the network is turned off")
	ErrNotFound = errors.New("the server has no such file")
	ErrRefused  = errors.New("the server refuses access")
	ErrWrongSum = errors.New("wrong SHA-256 sum")
)

// IsMissing reports whether a file may not be there. S3 refuses access to one that it lacks.
func IsMissing(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, ErrRefused) }

// Settings say how to reach servers.
type Settings struct {
	// Offline refuses every request, before any name is looked up.
	Offline bool
	// Proxy is the URL of a proxy. If empty, HTTPS_PROXY, HTTP_PROXY and NO_PROXY apply.
	Proxy string
	// Timeout is the longest that a server may be silent. It must be positive.
	Timeout time.Duration
	// Retries is how often a request is repeated after a fault that may pass.
	Retries int
}

// Client makes requests. It is safe for concurrent use.
type Client struct {
	settings Settings
	http     http.Client
	// pause comes before the first retry, and doubles with each.
	pause time.Duration
}

// NewClient makes a client, which must be closed.
func NewClient(s Settings) (*Client, error) {
	// Without DisableCompression, a .gz file could arrive unpacked.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true}
	if s.Proxy != "" {
		proxy, err := url.Parse(s.Proxy)
		if err != nil || proxy.Host == "" {
			return nil, errors.New("the proxy must be a URL, such as http://proxy.example:3128")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	return &Client{s, http.Client{Transport: transport, CheckRedirect: checkRedirect}, 500 * time.Millisecond}, nil
}

// Through returns a client like c, on its connections, whose requests pass through a transport of the caller's.
func (c *Client) Through(wrap func(base http.RoundTripper) http.RoundTripper) *Client {
	wrapped := *c
	wrapped.http.Transport = wrap(c.http.Transport)
	return &wrapped
}

// Close drops the connections that were kept for reuse.
func (c *Client) Close() { c.http.CloseIdleConnections() }

func checkRedirect(next *http.Request, via []*http.Request) error {
	next.Header.Del("Referer") // it would carry the query
	switch {
	case len(via) >= 10:
		return final{errors.New("too many redirects")}
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return final{errors.New("refused a redirect from HTTPS to plain HTTP")}
	}
	return nil
}

// ParseURL accepts an address that a [Client] can fetch.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, errors.New("the address is not an http:// or https:// URL") // to quote it could show a secret
	}
	return u, nil
}

// Join gives the address of a file under a mirror. The name cannot climb out of it.
func Join(mirror *url.URL, name string) *url.URL {
	u := *mirror
	u.Path, u.RawPath = path.Join("/", u.Path, path.Clean("/"+name)), ""
	// As apt does, since S3 reads a plus sign as a space.
	u.RawPath = strings.ReplaceAll(u.EscapedPath(), "+", "%2B")
	return &u
}

// Public spells a URL without the parts that may be secret: user name, password, query and fragment.
func Public(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// discreet leaves out the query of any address that an error quotes, such as a redirect's.
type discreet struct{ error }

func (d discreet) Unwrap() error { return d.error }

func (d discreet) Error() string {
	text, _, _ := strings.Cut(d.error.Error(), "?")
	return text
}

// final marks an error that a retry would meet again.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// busy is a refusal for now, with the wait that the server asked for.
type busy struct {
	error
	wait time.Duration
}

// Bytes fetches a file of at most limit bytes into memory.
func (c *Client) Bytes(ctx context.Context, u *url.URL, limit int64) ([]byte, error) {
	var data bytes.Buffer
	err := c.get(ctx, u, func(http.Header) {}, func(response *http.Response) error {
		data.Reset()
		return copyAtMost(&data, response, limit)
	})
	return data.Bytes(), err
}

func copyAtMost(w io.Writer, response *http.Response, limit int64) error {
	tooLong := final{fmt.Errorf("longer than the %d bytes allowed for it", limit)}
	if response.ContentLength > limit {
		return tooLong
	}
	n, err := io.Copy(w, io.LimitReader(response.Body, limit+1))
	if n > limit {
		return tooLong
	}
	return err
}

// get has receive read a successful response. Both functions run once for each try.
func (c *Client) get(ctx context.Context, u *url.URL, prepare func(http.Header), receive func(*http.Response) error) error {
	if c.settings.Offline {
		return fmt.Errorf("%s: %w", Public(u), ErrOffline)
	}
	const longestPause = time.Minute
	for try, pause := 1, c.pause; ; try, pause = try+1, min(2*pause, longestPause) {
		err := c.try(ctx, u, prepare, receive)
		var certificate *tls.CertificateVerificationError
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.As(err, &final{}), errors.As(err, &certificate), c.settings.Retries <= 0:
			return fmt.Errorf("%s: %w", Public(u), err)
		case try > c.settings.Retries:
			return fmt.Errorf("%s: %w (tried %d times)", Public(u), err, try)
		}
		var asked busy
		errors.As(err, &asked)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(pause, asked.wait), longestPause)):
		}
	}
}

func (c *Client) try(ctx context.Context, u *url.URL, prepare func(http.Header), receive func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(c.settings.Timeout, func() { cancel(fmt.Errorf("timed out: no data for %s", c.settings.Timeout)) })
	defer silence.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return final{err}
	}
	request.Header.Set("User-Agent", "depcheck")
	prepare(request.Header)
	response, err := c.http.Do(request)
	if err != nil {
		return discreet{errors.Unwrap(err)} // the wrapper repeats the URL
	}
	defer response.Body.Close()
	if err := statusError(response); err != nil {
		return err
	}
	response.Body = watched{response.Body, func() { silence.Reset(c.settings.Timeout) }}
	return receive(response)
}

func statusError(response *http.Response) error {
	code := response.StatusCode
	err := fmt.Errorf("the server answered %d %s", code, http.StatusText(code))
	switch {
	case code == http.StatusOK, code == http.StatusPartialContent && response.Request.Header.Get("Range") != "":
		return nil
	case code == http.StatusNotFound, code == http.StatusGone:
		return final{fmt.Errorf("%w (%d)", ErrNotFound, code)}
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return final{fmt.Errorf("%w (%d %s)", ErrRefused, code, http.StatusText(code))}
	case code == http.StatusRequestTimeout, code == http.StatusTooManyRequests, code >= http.StatusInternalServerError:
		return busy{err, retryAfter(response.Header)}
	}
	return final{err}
}

// retryAfter reads a number of seconds or a date, which counts from the server's own clock.
func retryAfter(header http.Header) time.Duration {
	then, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 16)
		return time.Duration(seconds) * time.Second
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return then.Sub(now)
	}
	return time.Until(then)
}

// watched calls alive after each read.
type watched struct {
	io.ReadCloser
	alive func()
}

func (w watched) Read(p []byte) (int, error) {
	defer w.alive()
	return w.ReadCloser.Read(p)
}
