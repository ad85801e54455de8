"""Every chart, each defined once as plain Plotly data, for the pages and for `.plot()` alike."""
