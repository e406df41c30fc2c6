# The settings of each deployment, by the name that `mandate deploy` is given.
# An entry named `dev` is for `mandate dev`.

production:
  vars:
    # The sites whose pages may call Mandate, such as https://app.example.com.
    CORS_ORIGINS: []

staging:
