# LLVM is linked in statically, for this CPU's family alone and with its symbols hidden. That loads
# several times faster than the shared libraries, and cannot clash with another LLVM in the process.
llvm_paths = run_command(llvm_config, '--libdir', '--includedir', '--bindir',
  check: true).stdout().strip().split('\n')
llvm_link_args = []

# The linker takes from these only what is used, except that the native target is taken whole.
native_archives = []
foreach part : ['CodeGen', 'AsmParser', 'Desc', 'Info']
  native_archives += 'LLVM' + llvm_family + part
endforeach
archives = '''
  lldELF lldCommon
  clangCodeGen clangFrontend clangDriver clangParse clangSerialization clangSema clangAPINotes
  clangAnalysis clangASTMatchers clangEdit clangAST clangLex clangBasic clangSupport
'''.split()
foreach flag : run_command(llvm_config, '--link-static', '--libs', 'native', 'coverage',
    'frontenddriver', 'frontendhlsl', 'lto', 'option', 'passes', 'windowsdriver',
    check: true).stdout().split()
  if not flag.contains('Polly') and flag.substring(2) not in native_archives
    archives += flag.substring(2)
  endif
endforeach

foreach group : [['--whole-archive', native_archives], ['--no-whole-archive', archives]]
  llvm_link_args += '-Wl,' + group[0]
  foreach name : group[1]
    llvm_link_args += llvm_paths[0] / 'lib' + name + '.a'
  endforeach
endforeach

llvm_link_args += ['-Wl,--gc-sections', '-Wl,--no-undefined', '-Wl,--strip-all',
  '-Wl,--wrap=__cxa_atexit',
  '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map']
if fs.exists(llvm_paths[2] / 'ld.lld')
  llvm_link_args += ['-B' + llvm_paths[2], '-fuse-ld=lld']
endif
llvm_link_args += cpp.get_supported_link_arguments('-Wl,-z,pack-relative-relocs')

llvm_version = llvm_config.version()
llvm_plugin = shared_module('croton_llvm',
  'generate.cpp', 'left_out.cpp', 'link.cpp', 'never_destroyed.cpp', 'parse.cpp', 'plugin.cpp',
  'split.cpp',
  # LLVM's headers lay memory out differently under a sanitizer, and its archives had none.
  cpp_args: ['-isystem', llvm_paths[1], '-DNDEBUG', '-fno-sanitize=all'],
  include_directories: include_directories('../..'),
  dependencies: [runtime_dep, zlib_dep, zstd_dep],
  link_args: llvm_link_args,
  link_depends: 'exports.map',
  install: true,
  install_dir: plugin_install_dir,
  install_tag: get_option('python') ? 'python-runtime' : 'runtime')
