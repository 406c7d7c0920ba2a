model:
  architecture: inject
