package_files = [
  '__init__.py', '__main__.py',
  '_activations.py', '_arrays.py', '_cache.py', '_control_flow.py', '_core.pyi', '_creation.py',
  '_dtypes.py', '_elementary.py', '_elementwise.py', '_errors.py', '_function.py', '_indexing.py', '_linalg.py',
  '_manipulation.py', '_nesting.py', '_onnx.py', '_ordering.py', '_products.py', '_profile.py', '_random.py', '_reductions.py',
  '_signals.py', '_size.py', '_special.py', '_tables.py', '_tensor.py', '_transforms.py',
  '_trees.py', '_typing.py', 'cache.py', 'linalg.py', 'py.typed',
  '_debugging.py', '_cudnn.py', 'cudnn.py', 'random.py',
  '_solvers.py', 'solvers.py',
]
package_files += ['_data.py', 'data.py', '_distributed.py', 'distributed.py']
package_files += ['_inspection.py', '_numerical.py', '_pickling.py']
python.install_sources(package_files, subdir: 'croton')

# With these copies, the build folder holds a package that can be imported.
package = []
foreach name : package_files
  package += import('fs').copyfile(name)
endforeach
subdir('onnx')
subdir('nn')

exports = meson.current_source_dir() / '../binding/exports.map'
package += python.extension_module('_core',
  link_whole: binding_parts,
  dependencies: [compiler_dep, command_dep, data_dep, onnx_dep],
  link_args: ['-Wl,--gc-sections', '-Wl,--version-script=' + exports],
  link_depends: exports,
  install: true,
  install_tag: 'python-runtime',
  subdir: 'croton')

alias_target('python_package', package, llvm_plugin)
