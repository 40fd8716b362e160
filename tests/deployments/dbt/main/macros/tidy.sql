{% macro tidy(column) %}LOWER(TRIM({{ column }})){% endmacro %}
