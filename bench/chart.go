package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"github.com/steerway/steerway/bench/internal/measure"
)

const (
	chartLabels, chartColumn, chartBar = 160, 370, 190 // widths
	chartTop, chartRow, chartLine      = 64, 68, 18    // heights

	// Mid-tones on no background can be read on a light page and a dark one.
	chartInk = "#757d87"
)

var (
	chartSystems = []struct{ name, label, colour string }{
		{steerwayName, "Steerway", "#2f81f7"}, {dbosName, "DBOS", "#d9730d"}, {floorName, "Floor (bare commits)", "#8c959f"},
	}
	storeLabels = map[string]string{onSQLite: "SQLite", onPostgres: "PostgreSQL"}
)

// writeChart draws speed, so that a longer bar is better in every row.
func writeChart(path string, o options, results []measure.Result) error {
	var body bytes.Buffer
	text := func(x, y int, attributes, words string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, attributes, words)
	}
	bar := func(x, y int, width float64, colour string) {
		fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"13\" rx=\"2\" fill=\"%s\"/>\n", x, y, width, colour)
	}
	const bold = ` font-weight="600"`

	for i, system := range chartSystems {
		bar(chartLabels+i*100, 6, 13, system.colour)
		text(chartLabels+i*100+19, 17, "", system.label)
	}
	for column, store := range o.stores {
		text(chartLabels+column*chartColumn, chartTop-12, bold+` font-size="15"`, storeLabels[store])
	}
	y := chartTop
	for _, m := range measure.All {
		if !slices.Contains(o.plan.Measures, m.Name) {
			continue
		}
		text(8, y+chartLine+11, bold, m.About)
		for column, store := range o.stores {
			x, dbos := chartLabels+column*chartColumn, find(results, m.Name, store, dbosName).Value
			speed := func(system string) float64 { return m.Speedup(find(results, m.Name, store, system).Value, dbos) }
			fastest := max(speed(steerwayName), speed(dbosName), speed(floorName))
			for line, system := range chartSystems {
				width := chartBar * speed(system.name) / fastest
				label, style := number(find(results, m.Name, store, system.name).Value)+" "+m.Unit(), ""
				if system.name == steerwayName {
					label, style = fmt.Sprintf("%s, %.1f× DBOS", label, speed(steerwayName)), bold
				}
				bar(x, y+line*chartLine, width, system.colour)
				text(x+int(width)+6, y+line*chartLine+11, style, label)
			}
		}
		y += chartRow
	}
	text(chartLabels, y+8, "", "Longer is faster. Each group has its own scale.")

	width, height := chartLabels+len(o.stores)*chartColumn, y+18
	return os.WriteFile(path, fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="13" fill="%s">
<title>The speed of Steerway, DBOS and bare commits</title>
%s</svg>
`, width, height, chartInk, &body), 0o644)
}
