if get_option('fuzz')
  executable('fuzz-rules', 'rules.c', dependencies: policy, link_args: '-fsanitize=fuzzer')
  executable('fuzz-request', 'request.c', '../../daemon/control/request.c', dependencies: base,
             link_args: '-fsanitize=fuzzer')
endif
