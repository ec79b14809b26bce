subdir('bench')
subdir('fixture')
subdir('unit')
subdir('differential')
