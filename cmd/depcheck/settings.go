package main

import (
	"cmp"
	"os"

	"github.com/depcheck/depcheck/internal/settings"
)

// settingsVariable names the settings file, or is "none" for no file.
const settingsVariable = "DEPCHECK_SETTINGS"

// applySettings fills in from depcheck.yaml what the flags left open.
func (a *app) applySettings() error {
	_, err := a.loadSettings("")
	return err
}

// loadSettings is applySettings for the file at path, if that is not empty.
// Where there is no file, the settings that it returns are empty.
func (a *app) loadSettings(path string) (s *settings.Settings, err error) {
	if path = cmp.Or(path, os.Getenv(settingsVariable)); path == "" {
		if path, err = settings.Find(); err != nil {
			return nil, err
		}
	}
	if path == "" || path == "none" {
		return &settings.Settings{}, nil
	}
	if s, err = settings.Load(path); err != nil {
		return nil, err
	}
	if len(a.kernels) == 0 {
		a.kernels = s.Kernels
	}
	a.corpus, a.sets = cmp.Or(a.corpus, s.Corpus), s.Sets
	return s, nil
}
