subdir('bench')
subdir('fixture')
subdir('unit')
