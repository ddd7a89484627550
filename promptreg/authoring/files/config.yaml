models:
  default:
<<model>>
    <<params>>

gate:
  require_bless: true   # the hook and CI stop a prompt that was edited but not blessed
