"""The record of everything computed, on disk or S3. MLflow and Optuna are rebuilt from it."""
