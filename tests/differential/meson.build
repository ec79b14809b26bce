shared_module('clock-ahead', 'clock_ahead.c', name_prefix: '', override_options: ['b_sanitize=none'])
