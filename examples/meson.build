executable('fashion_mnist', 'fashion_mnist.cpp', dependencies: [compiler_dep, data_dep])
