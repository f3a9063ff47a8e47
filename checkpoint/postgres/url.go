package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 10 * time.Second
	urlForm        = "write postgres://user:password@host:5432/database, and percent-encode any @ : / ? # % or space in the password"
)

var (
	// strayAt matches a URL whose password holds a delimiter. The rest of the
	// password would be taken for a host or a database, and shown in errors as one.
	strayAt = regexp.MustCompile(`^postgres(ql)?://([^?]*[@/][^?]*@|[^@/?]*:[^@/?]*\?[^=]*@)`)
	// reason picks pgx's own words out of an error that also quotes the URL, or parts of it.
	reason = regexp.MustCompile("(?s)^cannot parse `.*`: ([a-zA-Z_/ ]*[a-zA-Z])")
)

func parseURL(url string) (*pgxpool.Config, error) {
	url = strings.TrimSpace(url)
	if url == "" {
		return nil, errors.New("the URL is empty")
	}
	if strayAt.MatchString(url) {
		return nil, errors.New("the URL has an @ out of place; " + urlForm)
	}
	if scheme, _, ok := strings.Cut(url, "://"); ok && !strings.Contains(scheme, "=") && scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("the URL does not begin with postgres://; " + urlForm)
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		if m := reason.FindStringSubmatch(err.Error()); m != nil {
			return nil, fmt.Errorf("the URL is not valid (%s); %s", m[1], urlForm)
		}
		return nil, errors.New("the URL is not valid; " + urlForm)
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	return config, nil
}
