"""Speed and memory, beside what people use today. docs/performance.md has the results."""
