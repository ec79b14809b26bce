if get_option('fuzz')
  executable('fuzz-rules', 'rules.c', dependencies: policy, link_args: '-fsanitize=fuzzer')
endif
