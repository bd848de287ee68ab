# The modules in reading order. Each imports only from those before it, which a test checks.
modules = [
  # Values: the extension, errors, element types and arrays.
  '_core.pyi', '_errors.py', '_dtypes.py', '_defaults.pyi', '_arrays.py', '_inspection.py',

  # The core: sizes, tensors, control flow and transforms.
  '_size.py', '_tensor.py', '_typing.py', '_nesting.py', '_trees.py', '_pickling.py',
  '_type_info.py', '_inputs.py', '_elementary.pyi', '_elementwise.py', '_control_flow.py',
  '_transforms.py',

  # The library.
  '_creation.pyi', '_manipulation.pyi', '_padding.py', '_indexing.pyi', '_reductions.pyi',
  '_moments.py', '_ordering.pyi', '_numerical.pyi', '_products.pyi', '_linalg.pyi',
  '_activations.pyi', '_convolution.pyi', '_pooling.pyi', '_resampling.pyi', '_signals.pyi',
  '_fft.pyi',
  '_rounding.pyi', '_quantization.pyi', '_debugging.pyi', '_random.py', '_solvers.py', '_distributed.py',
  '_sparse.py',
  'nn/_module.py', 'nn/_init.py', 'nn/_layers.py', 'nn/_normalization.py', 'nn/_sequences.py',
  'nn/_losses.pyi', 'nn/_checkpoints.py',

  # Compiled functions, and the tools.
  '_operation.py',
  '_profile.py', '_function.py', '_quantizer.py', '_drawing.py', '_cache.py', '_cudnn.py', '_data.py', '_onnx.py',
  'onnx/_backend.py', '_tflite.py',

  # What users import.
  '_methods.py', 'cache.py', 'cudnn.py', 'data.py', 'distributed.py', 'linalg.py', 'random.py',
  'fft.py',
  'solvers.py', 'sparse.py', 'nn/init.py', 'nn/__init__.py', 'onnx/backend.py', 'onnx/__init__.py',
  'tflite.py', '__init__.py', '__main__.py',

  # PyTorch's programs. Only `import croton.torch` and `torch.compile` import these.
  'torch/_types.py', 'torch/_sizes.py', 'torch/_strides.py', 'torch/_table.py',
  'torch/_elementwise.py', 'torch/_shapes.py', 'torch/_indexing.py', 'torch/_reductions.py',
  'torch/_linalg.py', 'torch/_layers.py', 'torch/_spatial.py', 'torch/_sampling.py',
  'torch/_attention.py', 'torch/_complex.py', 'torch/_recurrent.py',
  'torch/_draws.py', 'torch/_translation.py', 'torch/_calling.py',
  'torch/_backend.py', 'torch/_export.py', 'torch/__init__.py',

  # PyTensor's graphs and PyMC's models. Only their own imports bring these in.
  'pytensor/_values.py', 'pytensor/_translation.py', 'pytensor/_performing.py',
  'pytensor/_scalars.py', 'pytensor/_sizes.py', 'pytensor/_tensors.py', 'pytensor/_linalg.py',
  'pytensor/_sparse.py', 'pytensor/_draws.py', 'pytensor/_loops.py', 'pytensor/_linker.py',
  'pytensor/_gradients.py',
  'pytensor/_mode.py', 'pytensor/_densities.py', 'pytensor/__init__.py', 'pymc.py',
]

# The build folder gets a package that can be imported. A .py is copied there, and from a .pyi the
# build writes a module with the defaults in the C++ headers.
written = {'output': '@BASENAME@.py', 'depfile': '@BASENAME@.d', 'install': true,
  'install_tag': 'python-runtime'}
namespaces = {'_fft.pyi': 'croton::fft', '_linalg.pyi': 'croton::linalg'}
package = [fs.copyfile('py.typed'), fs.copyfile('_core.pyi')]
python.install_sources('py.typed', '_core.pyi', subdir: 'croton')
foreach name : modules
  if name.endswith('.py')
    python.install_sources(name, subdir: 'croton', preserve_path: true)
  endif
  if name.contains('/') or name == '_core.pyi'
    continue  # Meson writes files only into the folder that it is in.
  elif name.endswith('.py')
    package += fs.copyfile(name)
  elif name == '_defaults.pyi'
    package += custom_target(kwargs: written, input: name,
      command: [writers['defaults'], files(modules)],
      install_dir: python.get_install_dir(subdir: 'croton'))
  elif name == '_elementary.pyi'
    package += custom_target(output: '_elementary.py', input: elementwise_headers, capture: true,
      command: [write_scalar_functions, 'python', '@INPUT@'], install: true,
      install_dir: python.get_install_dir(subdir: 'croton'), install_tag: 'python-runtime')
  else
    package += custom_target(kwargs: written, input: name,
      command: [writers['wrappers'], '@INPUT@', namespaces.get(name, 'croton')],
      install_dir: python.get_install_dir(subdir: 'croton'))
  endif
endforeach
subdir('onnx')
subdir('torch')
subdir('nn')
subdir('pytensor')

exports = meson.current_source_dir() / '../binding/exports.map'
package += python.extension_module('_core',
  link_whole: binding_parts,
  dependencies: [compiler_dep, command_dep, data_dep, tflite_dep],
  link_args: ['-Wl,--gc-sections', '-Wl,--version-script=' + exports],
  link_depends: exports,
  install: true,
  install_tag: 'python-runtime',
  subdir: 'croton')

alias_target('python_package', package, entry_points, llvm_plugin)
