package doctor

import (
	"context"

	"github.com/wirelatch/wirelatch/internal/otlp"
)

func checkCollector(ctx context.Context, p *patient) []Finding {
	settings := p.config.Gateway.OTLP
	if settings == nil {
		return nil
	}
	if settings.Headers != nil {
		if _, err := p.examiner.Keeper().Read(ctx, settings.Headers); err != nil {
			return untried()
		}
	}
	finding := found(Passed, "it accepts exports")
	if err := otlp.Check(ctx, settings, p.examiner.Keeper()); err != nil {
		finding = found(Failed, "%v", err).mend("Give otlp_url the collector's HTTP port, usually 4318, and check otlp_headers, otlp_ca_file and otlp_signals.")
	}
	return []Finding{finding.about(settings.URL)}
}
