package config

import "time"

// ScalingPolicy has exactly one of `simple`, `step` and `target`.
type ScalingPolicy struct {
	// Simple adjusts the pool by one amount when an alarm goes off.
	Simple *SimpleScaling `key:"simple"`
	// Step adjusts the pool by how far a metric is from an alarm's threshold.
	Step *StepScaling `key:"step"`
	// Target keeps a metric at a value, with alarms that Auto Scaling makes.
	Target *TargetScaling `key:"target"`
}

// Adjustment says what the amounts of a policy mean.
type Adjustment struct {
	// AdjustmentType says what `amount` means.
	AdjustmentType string `key:"adjustmentType" default:"ChangeInCapacity" oneof:"ChangeInCapacity ExactCapacity PercentChangeInCapacity"`
	// MinMagnitude is the fewest instances that a percentage adds or removes. 0 sets no such limit.
	MinMagnitude int `key:"minMagnitude" min:"0"`
}

// SimpleScaling adjusts a pool by one amount when an alarm goes off.
type SimpleScaling struct {
	Adjustment
	// Amount is the adjustment. An exact capacity cannot be negative.
	Amount int `key:"amount,required" min:"-5000" max:"5000"`
	// Cooldown is the pause after the policy has acted, in whole seconds.
	Cooldown *time.Duration `key:"cooldown" otherwise:"the pool's" min:"0s" max:"48h"`
	// Alarms set the policy off.
	Alarms []Alarm `key:"alarms,required"`
}

// StepScaling adjusts a pool by how far a metric is from an alarm's threshold.
type StepScaling struct {
	Adjustment
	// Aggregation is how the metric's values are combined.
	Aggregation string `key:"aggregation" default:"Average" oneof:"Average Minimum Maximum"`
	// Warmup is how long until a new instance counts in the metric, in whole seconds.
	Warmup *time.Duration `key:"warmup" otherwise:"the pool's cooldown" min:"0s" max:"48h"`
	// Steps are 1 to 20 steps, with no gap and no overlap.
	Steps []Step `key:"steps,required"`
	// Alarms set the policy off.
	Alarms []Alarm `key:"alarms,required"`
}

// Step applies while the metric, less the threshold, is between two bounds. It has one or both.
type Step struct {
	// Lower is where the step begins, counted from the alarm's threshold.
	Lower *float64 `key:"lower" otherwise:"no bound"`
	// Upper is where the step ends, counted from the alarm's threshold.
	Upper *float64 `key:"upper" otherwise:"no bound"`
	// Amount is the adjustment. An exact capacity cannot be negative.
	Amount int `key:"amount,required" min:"-5000" max:"5000"`
}

// TargetScaling keeps a metric at a value, with alarms that Auto Scaling makes. It has Predefined or Metric.
type TargetScaling struct {
	// Predefined is one of Auto Scaling's own metrics. A target has either this or `metric`.
	Predefined string `key:"predefined" otherwise:"none" oneof:"ASGAverageCPUUtilization ASGAverageNetworkIn ASGAverageNetworkOut"`
	// Metric is any other metric.
	Metric *Metric `key:"metric"`
	// Value is what the metric is kept at, above 0.
	Value float64 `key:"value,required"`
	// Warmup is how long until a new instance counts in the metric, in whole seconds.
	Warmup *time.Duration `key:"warmup" otherwise:"the pool's cooldown" min:"0s" max:"48h"`
	// DisableScaleIn lets the policy only add instances.
	DisableScaleIn bool `key:"disableScaleIn"`
}

// Metric is a CloudWatch metric.
type Metric struct {
	// Namespace is the metric's namespace.
	Namespace string `key:"namespace" default:"AWS/EC2"`
	// Name is the metric's name.
	Name string `key:"name,required"`
	// Dimensions are up to 30 dimensions.
	Dimensions map[string]string `key:"dimensions" otherwise:"the pool's AutoScalingGroupName"`
	// Statistic is the statistic that is read.
	Statistic string `key:"statistic" default:"Average" oneof:"Average Minimum Maximum Sum SampleCount"`
	// Unit is the metric's unit, as CloudWatch names it.
	Unit string `key:"unit"`
}

// Alarm is a CloudWatch alarm that sets off a policy.
type Alarm struct {
	// Metric is what the alarm watches.
	Metric Metric `key:"metric,required"`
	// Comparison is `">"`, `">="`, `"<"` or `"<="`, in quotes, or CloudWatch's name for one.
	//
	// Once loaded it is CloudWatch's name, such as GreaterThanThreshold.
	Comparison string `key:"comparison,required"`
	// Threshold is what the metric is compared with.
	Threshold float64 `key:"threshold,required"`
	// Period is the length of a period, in whole minutes. Outside the `AWS/` namespaces it may also be `10s`, `20s` or
	// `30s`.
	Period time.Duration `key:"period" default:"5m" min:"10s" max:"24h"`
	// EvaluationPeriods is how many periods in a row must breach. Together they span at most a day.
	EvaluationPeriods int `key:"evaluationPeriods" default:"1" min:"1"`
}
