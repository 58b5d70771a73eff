package infra

import (
	"slices"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"

	"github.com/quorate/quorate/shared/metric"
	"github.com/quorate/quorate/shared/spec"
)

// dashboard is the body of a CloudWatch dashboard. Its widgets fill a grid of 24 columns in their order.
type dashboard struct {
	Widgets []widget `json:"widgets"`
}

type widget struct {
	Type   string `json:"type"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	// Properties is a heading, a lamps or a graph.
	Properties any `json:"properties"`
}

type heading struct {
	Markdown string `json:"markdown"`
}

// lamps shows the states of alarms.
type lamps struct {
	Alarms []string `json:"alarms"`
}

// A graph has either metrics, or the annotation of one alarm, whose metric and threshold it then shows.
type graph struct {
	Title       string     `json:"title"`
	Region      string     `json:"region"`
	Metrics     [][]string `json:"metrics,omitempty"`
	Statistic   string     `json:"stat,omitempty"`
	Period      float64    `json:"period,omitempty"`
	Annotations *lamps     `json:"annotations,omitempty"`
}

func plot(title, statistic string, all ...series) graph {
	g := graph{Title: title, Statistic: statistic, Period: time.Minute.Seconds()}
	for _, s := range all {
		row := []string{s.namespace, s.name}
		for _, d := range s.dimensions {
			row = append(row, d.Name, d.Value)
		}
		g.Metrics = append(g.Metrics, row)
	}
	return g
}

func clusterGraphs(scope metric.Scope) []graph {
	return []graph{
		plot("Voters", "Minimum", ownSeries(metric.ServingVoters, scope), ownSeries(metric.FailuresToSpare, scope)),
		plot("Database size", "Maximum", ownSeries(metric.DatabaseSize, scope)),
	}
}

func (b *builder) functionGraphs() []graph {
	across := func(name string) (all []series) {
		for _, f := range functions(b.cfg) {
			all = append(all, b.functionSeries(f, name))
		}
		return all
	}
	return []graph{
		plot("Invocations", "Sum", across("Invocations")...),
		plot("Errors and throttles", "Sum", slices.Concat(across("Errors"), across("Throttles"))...),
	}
}

// addSection adds a heading, the states of the alarms, and then all the graphs.
func (d *dashboard) addSection(title string, graphs, ofAlarms []graph) {
	var states lamps
	for _, g := range ofAlarms {
		states.Alarms = append(states.Alarms, g.Annotations.Alarms...)
	}
	d.Widgets = append(d.Widgets, widget{"text", 24, 1, heading{"## " + title}}, widget{"alarm", 24, 3, states})
	for _, g := range slices.Concat(graphs, ofAlarms) {
		g.Region = *awscdk.Aws_REGION()
		d.Widgets = append(d.Widgets, widget{"metric", 6, 5, g})
	}
}

// dashboardName is empty if there is to be none. It holds the region, since an account's dashboards are global.
func (b *builder) dashboardName() string {
	if !b.cfg.Alarms.Dashboard {
		return ""
	}
	return spec.StackName(b.cfg.Name) + "-" + *awscdk.Aws_REGION()
}

func (b *builder) addDashboard(body dashboard) {
	if name := b.dashboardName(); name != "" {
		awscloudwatch.NewCfnDashboard(b.scope, str("Overview"), &awscloudwatch.CfnDashboardProps{DashboardName: &name, DashboardBody: str(toJSON(body))})
	}
}
