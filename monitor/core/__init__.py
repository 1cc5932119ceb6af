"""What every other package stands on: time, periods, job reports, base models and tables."""
