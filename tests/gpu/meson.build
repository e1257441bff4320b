executable('train_on_gpus', 'train_on_gpus.c', dependencies: libcore_dep, link_depends: test_plugin)
