package main

import (
	"cmp"
	"fmt"
	"os"
	"path"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"
)

var versioned = []string{
	"github.com/cloudwego/eino", "github.com/dbos-inc/dbos-transact-golang",
	"github.com/goccy/go-json", "github.com/bytedance/sonic", "github.com/openai/openai-go/v3",
}

// describe says what the figures were measured on.
func (s *site) describe() string {
	sqliteVersion, _, _ := sqlite3.Version()
	software := []string{goruntime.Version(), "SQLite " + sqliteVersion}
	if s.postgresVersion != "" {
		software = append(software, "PostgreSQL "+s.postgresVersion)
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if slices.Contains(versioned, dep.Path) {
				software = append(software, path.Base(strings.TrimSuffix(dep.Path, "/v3"))+" "+dep.Version)
			}
		}
	}
	hardware := fmt.Sprintf("%d cores of %s", goruntime.GOMAXPROCS(0), cmp.Or(procField("cpuinfo", "model name"), "an unknown processor"))
	if memory := procBytes("meminfo", "MemTotal"); memory > 0 {
		hardware += ", " + byteSize(memory)
	}
	hardware += ", " + goruntime.GOOS + "/" + goruntime.GOARCH
	if load := strings.Fields(proc("loadavg")); len(load) > 0 {
		hardware += ", load average " + load[0]
	}
	return fmt.Sprintf("Measured on %s: %s. %s.", time.Now().Format(time.DateOnly), hardware, strings.Join(software, ", "))
}

// proc returns a file of Linux's /proc, or nothing on other systems.
func proc(file string) string {
	text, _ := os.ReadFile("/proc/" + file)
	return string(text)
}

func procField(file, name string) string {
	for line := range strings.Lines(proc(file)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// procBytes returns a size, or 0 if it is not known.
func procBytes(file, name string) float64 {
	kib, _ := strconv.ParseFloat(strings.TrimSuffix(procField(file, name), " kB"), 64)
	return kib * 1024
}
