nn_files = [
  '__init__.py', '_checkpoints.py', '_init.py', '_layers.py', '_losses.py', '_module.py',
  '_normalization.py', '_sequences.py', 'init.py',
]
python.install_sources(nn_files, subdir: 'croton/nn')
foreach name : nn_files
  package += import('fs').copyfile(name)
endforeach
