package report

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/depcheck/depcheck/internal/dev/testenv"
)

// browser is one tab of Chromium, for one test.
type browser struct {
	*testing.T
	tab context.Context
	// root is the address of the pages' directory, with its slash.
	root string
}

// startBrowser also fails the test on any console message, and on any request to outside these roots.
func startBrowser(t *testing.T, roots ...string) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Tool(t, "chromium")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.StartTimeout(time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it does not start as root otherwise
	}
	var mu sync.Mutex
	var faults []string
	requests := 0
	listen := func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			requests++
			for _, root := range append(roots, "data:,") {
				if strings.HasPrefix(e.Request.URL, root) {
					return
				}
			}
			faults = append(faults, "outside request: "+e.Request.URL)
		case *log.EventEntryAdded:
			faults = append(faults, "logged: "+e.Entry.Text+" "+e.Entry.URL)
		case *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled:
			faults = append(faults, fmt.Sprintf("console: %+v", e))
		}
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	ctx, stopAllocator := chromedp.NewExecAllocator(ctx, options...)
	tab, stopTab := chromedp.NewContext(ctx, chromedp.WithListener(listen))
	t.Cleanup(func() {
		stopTab()
		stopAllocator()
		stop()
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 || requests == 0 {
			t.Errorf("after %d requests: %q", requests, faults)
		}
	})
	okOrFatal(t, chromedp.Do(tab, chromedp.EmulateViewport(1200, 900)))
	return tab
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.tab, 30*time.Second)
	defer cancel()
	okOrFatal(b, chromedp.Do(ctx, steps...))
}

func (b browser) open(name string) { b.do(chromedp.Navigate(b.root + name)) }

// click and press find their element by script. Chromium renumbers its nodes while a page loads,
// so chromedp's own queries can lose theirs just after a link was followed.
func (b browser) click(selector string) {
	b.Helper()
	b.expect(`(e => (e.scrollIntoView({block: "center", inline: "center"}), e.checkVisibility()))(`+first(selector)+`)`, "true")
	middle, err := chromedp.Run(b.tab, chromedp.Evaluate[[2]float64](
		`(r => [r.x + r.width / 2, r.y + r.height / 2])(`+first(selector)+`.getClientRects()[0])`))
	okOrFatal(b, err)
	b.do(chromedp.MouseClickXY(middle[0], middle[1]))
}

func (b browser) press(selector, keys string) {
	b.Helper()
	b.expect(`(e => (e.focus(), e === document.activeElement))(`+first(selector)+`)`, "true")
	b.do(chromedp.KeyEvent(keys))
}

func first(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

// expect waits until the page has loaded and an expression has a value.
func (b browser) expect(expression, want string) {
	b.Helper()
	value := chromedp.Evaluate[string](`document.readyState === "complete" ? String(` + expression + `) : "(still loading)"`)
	var got string
	var err error
	for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if got, err = chromedp.Run(b.tab, value); err == nil && got == want {
			return
		}
	}
	b.Fatalf("%s\ngot  %q, %v\nwant %q", expression, got, err, want)
}

// sees waits until the visible elements that match have these texts.
func (b browser) sees(selector string, texts ...string) {
	b.Helper()
	b.expect(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent.trim()).join("|")`,
		selector), strings.Join(texts, "|"))
}

func TestInBrowser(t *testing.T) {
	dir := writeHTMLPages(t)
	server := httptest.NewServer(http.StripPrefix("/some/path/", http.FileServer(http.Dir(dir))))
	defer server.Close()
	onDisk := (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/") + "/"}).String()
	served := server.URL + "/some/path/"
	tab := startBrowser(t, onDisk, served)

	t.Run("site on disk", func(t *testing.T) { browser{t, tab, onDisk}.browseSite() })
	t.Run("site under a path", func(t *testing.T) { browser{t, tab, served}.browseSite() })
	t.Run("gate", func(t *testing.T) { browser{t, tab, onDisk}.filterGate() })
	t.Run("diff and find", func(t *testing.T) { browser{t, tab, onDisk}.filterLists() })
	t.Run("without scripts", func(t *testing.T) { browser{t, tab, onDisk}.browseWithoutScripts() })
	t.Run("every page on a phone", func(t *testing.T) {
		b := browser{t, tab, onDisk}
		b.do(chromedp.EmulateViewport(360, 700))
		for _, name := range []string{"show", "diff", "chosen", "find", "gate", "site/index", "site/symbols/struct-counter"} {
			b.open(name + ".html")
			// No element came from a name, and nothing is wider than the screen.
			b.expect(`document.querySelectorAll("details").forEach(d => d.open = true) ??
				[document.querySelectorAll("x-evil").length, document.scripts.length, document.documentElement.scrollWidth]`+"//"+name+"\n", "0,1,360")
		}
	})
}

func (b browser) browseSite() {
	b.open("site/index.html")
	b.sees(".chart td.number", "1", "0", "2", "0", "1", "0")
	b.do(chromedp.KeyEvent("/"), chromedp.KeyEvent("CASE"))
	b.sees(".search a", "struct Case", "struct case")
	b.do(chromedp.KeyEvent(kb.ArrowDown + kb.Enter))
	b.sees("h1", "struct Case")

	b.press(".search input", "struct count")
	b.sees(".search a", "struct counter")
	b.press(".search input", kb.Enter)
	b.sees("h1", "struct counter")
	b.sees(".strip b", "A", "B", "B")
	b.click(`.fields a[href="struct-lock.html"]`)
	b.sees("h1", "struct lock")

	b.press(".search input", "x-evil")
	b.sees(".search a", "struct type"+injected)
	b.click(".search a")
	b.sees("h1", "struct type"+injected)

	b.click(".bar b a")
	b.sees("h1", "Kernel types")
	b.click(".chart tr:last-child a")
	b.sees(".item", "leaver")
}

func (b browser) filterGate() {
	b.open("gate.html")
	b.sees("h1", "✕ Failed")
	b.click("#o0 td.fail a")
	b.sees(":target h3 small", "gone")
	b.sees(".picked h3 small", "width")
	b.sees(".picked dd:last-child", "read four bytes")
	b.expect(`[...document.querySelectorAll(".picked pre")].map(e => /c->port|unsigned int port;/.test(e.textContent))`, "true,true")

	b.press("[name=verdict]", "misread")
	b.sees(".finding h3 small", "width")
	b.sees(".matrix tbody th", "probe.o", "reader")
	b.click("main > .scroll td.fail a") // to a finding that is filtered out
	b.sees(".finding h3 small", "gone", "width", "gone")

	b.press("[name=rule]", "gone")
	b.sees(".finding h3 small", "gone", "gone")
	b.press("[name=text]", "READER")
	b.sees("output", "1 of 3 shown")
}

func (b browser) filterLists() {
	b.open("diff.html")
	b.press("[name=impact]", "benign")
	b.sees("li.item", "newcomer")
	b.open("diff.html")
	b.press("[name=text]", "port")
	b.sees(".item h3", "struct counter")

	b.open("find.html")
	b.press("[name=access]", "write")
	b.sees(".item td:last-child", "c->port = 1;")
}

func (b browser) browseWithoutScripts() {
	scripts := func(off bool) {
		_, err := chromedp.Call(b.tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: off})
		okOrFatal(b, err)
	}
	scripts(true)
	defer scripts(false)
	b.open("gate.html")
	b.sees("form")
	b.click("#o0 td.misread a")
	b.sees(":target h3 small", "width")

	b.open("site/index.html")
	b.sees("form")
	b.click(`.list a[href$="struct-counter.html"]`)
	b.sees("h1", "struct counter")
	b.click(".strip a")
	b.expect(`document.querySelector(":target").textContent.includes("unsigned char port;")`, "true")
}
