"""Measurements of the real product. Run from the checkout: .venv/bin/python -m benchmarks.NAME"""
