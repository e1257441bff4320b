# The examples for GPUs run on the test plug-in.
alias_target('manual_plugin', test_plugin)
