"""The steps of action.yml and of the worker. Their YAML only starts these."""
