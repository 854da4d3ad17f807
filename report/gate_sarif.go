package report

import (
	"encoding/json"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/check"
	"github.com/depcheck/depcheck/internal/support/termtext"
)

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver sarifDriver `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	Results     []sarifResult     `json:"results"`
}

type sarifDriver struct {
	Name    string      `json:"name"`
	Version string      `json:"version,omitempty"`
	Rules   []sarifRule `json:"rules"`
}

type sarifRule struct {
	ID          check.RuleID `json:"id"`
	Description sarifText    `json:"shortDescription"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifInvocation struct {
	Successful    bool                `json:"executionSuccessful"`
	Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
}

type sarifNotification struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

type sarifResult struct {
	RuleID     check.RuleID    `json:"ruleId"`
	RuleIndex  int             `json:"ruleIndex"`
	Level      string          `json:"level"`
	Message    sarifText       `json:"message"`
	Locations  []sarifLocation `json:"locations"`
	Properties struct {
		Verdict check.Verdict `json:"verdict"`
		Object  string        `json:"object"`
		Symbol  string        `json:"symbol"`
		Kernels []string      `json:"kernels"`
	} `json:"properties"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region,omitzero"`
	} `json:"physicalLocation,omitzero"`
	Logical []sarifName `json:"logicalLocations"`
}

type sarifName struct {
	Name string `json:"name"`
}

// sarifMessage keeps braces from reading as placeholders, and brackets as a link.
func sarifMessage(text string) sarifText {
	return sarifText{strings.NewReplacer("{", "{{", "}", "}}", "](", "] (").Replace(text)}
}

func (g *Gate) writeSARIF(w io.Writer) error {
	run := sarifRun{Invocations: []sarifInvocation{{Successful: true}}, Results: []sarifResult{}}
	driver := sarifDriver{Name: "depcheck", Version: g.Version, Rules: []sarifRule{}}
	for _, o := range g.objects {
		for _, f := range o.Findings {
			if !setAside(f.Judged) {
				result := g.sarifResult(o, f)
				result.RuleIndex = driver.ruleIndex(f.Rule, g.Rules)
				run.Results = append(run.Results, result)
			}
		}
	}
	for _, note := range slices.Concat(g.Remarks, g.Notes) {
		list := &run.Invocations[0].Notifications
		*list = append(*list, sarifNotification{"note", sarifMessage(termtext.Safe(note))})
	}
	run.Tool.Driver = driver
	out := json.NewEncoder(w)
	out.SetEscapeHTML(false)
	out.SetIndent("", "  ")
	return out.Encode(sarifLog{sarifSchema, "2.1.0", []sarifRun{run}})
}

// ruleIndex lists a rule when it is first met.
func (d *sarifDriver) ruleIndex(id check.RuleID, rules []check.Rule) int {
	if i := slices.IndexFunc(d.Rules, func(r sarifRule) bool { return r.ID == id }); i >= 0 {
		return i
	}
	purpose := string(id)
	if i := slices.IndexFunc(rules, func(r check.Rule) bool { return r.ID == id }); i >= 0 {
		purpose = rules[i].Purpose
	}
	d.Rules = append(d.Rules, sarifRule{id, sarifMessage(purpose)})
	return len(d.Rules) - 1
}

func (g *Gate) sarifResult(o *gateObject, f gateFinding) sarifResult {
	r := sarifResult{RuleID: f.Rule, Level: "warning", Message: sarifMessage(g.annotation(o, f))}
	if g.blocks(f.Judged) {
		r.Level = "error"
	}
	var at sarifLocation
	if file := g.location(o, f.Finding); file != "" {
		at.Physical.Artifact.URI, at.Physical.Region.StartLine = fileURI(file), max(f.Line, 0)
	}
	for _, program := range f.Programs {
		at.Logical = append(at.Logical, sarifName{program})
	}
	r.Locations = []sarifLocation{at}
	p := &r.Properties
	p.Verdict, p.Object, p.Symbol, p.Kernels = f.Verdict, o.Path, f.Symbol, kernelIDs(f.Kernels)
	return r
}

// fileURI is a relative reference for a relative path.
func fileURI(path string) string {
	u := url.URL{Path: filepath.ToSlash(path)}
	if filepath.IsAbs(path) || strings.HasPrefix(u.Path, "/") {
		u.Scheme, u.Path = "file", "/"+strings.TrimLeft(u.Path, "/")
	}
	return u.String()
}
