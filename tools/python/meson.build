folders = run_command(python, '-c', '''
import nanobind, numpy
print(nanobind.source_dir(), nanobind.include_dir(), numpy.get_include(), sep="\n")
''', check: true).stdout().strip().split('\n')

python_dep = declare_dependency(
  dependencies: python.dependency(include_type: 'system'),
  compile_args: [
    '-isystem' + folders[1], '-isystem' + folders[1] / '../ext/robin_map/include',
    '-isystem' + folders[2], '-DNB_DOMAIN=croton', '-DNB_COMPACT_ASSERTIONS', '-DNDEBUG',
    '-fno-strict-aliasing', '-ffunction-sections', '-fdata-sections',
  ])

# These scripts read the public headers, so that nothing in those is written a second time here.
writers = {}
foreach name : ['bindings', 'defaults', 'wrappers']
  script = files('../maintenance/build/write_@0@.py'.format(name))
  writers += {name: [python, '-B', script, '@OUTPUT@', '@DEPFILE@']}
endforeach
binding_lists = [
  custom_target(output: 'keywords.inc', depfile: 'keywords.d', command: writers['bindings']),
  custom_target(output: 'tensor_functions.inc', depfile: 'tensor_functions.d',
    input: 'binding/library.cpp', command: [writers['bindings'], '@INPUT@']),
]

# Only the path of a call needs full optimisation, which is slow to build.
binding_parts = []
foreach part : [
  ['nanobind', ['optimization=1', 'warning_level=0'], [folders[0] / 'nb_combined.cpp']],
  ['call', ['optimization=2'], ['binding/callable.cpp', 'binding/results.cpp']],
  ['convert', ['optimization=1'], ['binding/convert.cpp', 'binding/objects.cpp',
    'binding/arrays.cpp']],
  ['tables', ['optimization=0'], ['binding/function.cpp', 'binding/graph.cpp',
    'binding/library.cpp', 'binding/module.cpp', 'binding/onnx.cpp', 'binding/saving.cpp', 'binding/cudnn.cpp',
    'binding/operation.cpp', 'binding/sampler.cpp',
    'binding/copying.cpp', 'binding/sparse.cpp', 'binding/tflite.cpp',
    'binding/data.cpp', 'binding/drawing.cpp', 'binding/distributed.cpp', 'binding/random.cpp', 'binding/nn/checkpoints.cpp',
    'binding/nn/layers.cpp', 'binding/nn/modules.cpp', 'binding/nn/solvers.cpp']],
]
  binding_parts += static_library('python_' + part[0], part[2], binding_lists,
    dependencies: [python_dep, compiler_headers_dep, command_dep, data_dep,
      tflite_dep.partial_dependency(includes: true)],
    cpp_args: '-DCROTON_VERSION="@0@"'.format(meson.project_version()),
    override_options: part[1], gnu_symbol_visibility: 'hidden', pic: true)
endforeach

entry_points = custom_target(output: 'croton_build-0.dist-info', input: '../../pyproject.toml',
  build_by_default: true,
  command: [python, files('../maintenance/build/write_entry_points.py'), '@INPUT@', '@OUTPUT@'])

subdir('croton')
