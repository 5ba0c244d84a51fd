module github.com/steerway/steerway

go 1.26.0
